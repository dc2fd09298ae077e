//! Getting from a bare machine to a working model.
