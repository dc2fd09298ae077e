//! Images on their way to a model and to the screen, and sound.

mod hearing;
mod seeing;
mod showing;
