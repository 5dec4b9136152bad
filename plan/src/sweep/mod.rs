//! The keys that a sweep varies, and their values.

mod axis;
mod scale;

pub use axis::Axis;
pub use scale::Scale;

use crate::input::{InputError, Override};
use crate::suite::collide;

/// Refuses keys that cannot be varied together, or beside these other changes.
pub fn check_axes(axes: &[Axis], others: &[Override]) -> Result<(), InputError> {
    let mut taken = others.to_vec();
    for (place, axis) in axes.iter().enumerate() {
        let refusal = |message: String| InputError::InFlag {
            flag: format!("--vary {}", axis.key),
            message,
        };
        let change = axis.set_to(&axis.values[0]);
        if let Some(other) = taken.iter().find(|other| collide(other, &change)) {
            return Err(refusal(format!(
                "{} sets the same thing: give one",
                other.flag()
            )));
        }
        if axis.is_range && axes[..place].iter().any(|earlier| earlier.is_range) {
            return Err(refusal(
                "only one key can have a range: list the values of the others".into(),
            ));
        }
        taken.push(change);
    }
    Ok(())
}
