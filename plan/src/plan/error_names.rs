//! The errors that a check may count. A name that its clients never report would count 0, and pass.

use faultgauge_record::{APPLIED_TWICE, SHED, TIMEOUT};
use faultgauge_workloads::OpKind;

use super::{ClientChoice, Context, LoadPlan};
use crate::input::{Key, Problem};

/// `loads` are those that the check covers. One of them has to be able to report the name.
pub(super) fn check(
    context: &Context<'_>,
    key: &Key,
    name: &str,
    loads: &[&LoadPlan],
) -> Result<(), Problem> {
    let mut known = vec![TIMEOUT.to_owned(), SHED.to_owned()];
    known.extend(context.scenario.error_names.iter().cloned());
    for load in loads {
        known.extend(names_of_client(context, load));
    }
    if known.iter().any(|own| own == name) {
        return Ok(());
    }
    known.sort_unstable();
    known.dedup();
    // One of the hundreds of statuses stands for them all.
    known.retain(|own| !own.starts_with("http-") || own == "http-503");
    let advice = "No client of this check reports that name, so it could not fail. If a report \
                  has shown it, list it in `error_names` at the top of the scenario";
    Err(key.unknown("error", name, known).with_advice(advice))
}

fn names_of_client(context: &Context<'_>, load: &LoadPlan) -> Vec<String> {
    match (&load.client, context.driver.error_names()) {
        (ClientChoice::Native, Some(names)) => names,
        // Only a library in a probe sends a create twice.
        _ => {
            let twice = (load.workload.plans(&OpKind::Create)).then(|| APPLIED_TWICE.to_owned());
            let listed = context.system.error_names.iter().cloned();
            listed.chain(twice).collect()
        }
    }
}
