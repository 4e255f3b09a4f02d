mod arguments;
pub mod doctor;
pub mod sessions;
pub use arguments::*;
