//! The caller's real values, and the placeholders that the agent holds instead.
//!
//! No refusal here repeats anything that could be a value.

mod binding;
mod bound;
mod descriptor;
mod value;

pub use self::{
    binding::{Credentials, bind},
    bound::Bound,
    value::{Form, Value},
};
