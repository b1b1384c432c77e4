//! Text with holes: `{{ }}` expressions and `${NAME}` variables in the config, and the wording in `templates/`.

mod expression;
mod js;
mod parameter;
mod shape;
mod text;
mod variable;
mod wording;

pub use expression::Expression;
pub use js::{Engine, Scope};
pub use parameter::{Parameter, ParameterType};
pub use shape::{Fixed, Shape};
pub use text::{Handling, Part, Secrets, Template, Values};
pub use variable::{Environment, Variable};
pub use wording::Wording;
