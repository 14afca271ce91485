//! The provider's functions. They are pure, and need no cluster.

mod decode_tenant;
mod evaluate;
mod levels;
mod policies;

pub use decode_tenant::DecodeTenant;
pub use evaluate::Evaluate;
use tenancy_plugin::{FunctionError, Parameter, Type};

fn parameter(name: &str, ty: Type, description: &str) -> Parameter {
    Parameter {
        name: name.to_owned(),
        description: description.to_owned(),
        ty,
        takes_unknown: false,
    }
}

/// An error in the argument at `position`.
fn argument_error(position: usize, message: &dyn std::fmt::Display) -> FunctionError {
    FunctionError { message: message.to_string(), argument: Some(position) }
}
