//! What a full-screen program needs from the terminal beyond drawing and keys.
