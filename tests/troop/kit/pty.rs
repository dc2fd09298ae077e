//! Runs troop on a pseudo-terminal and reads the screen.
