//! Reading and replacing files without following a link that was swapped in.
