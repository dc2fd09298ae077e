//! Listing whole trees with the facts that tell whether a file has changed.
