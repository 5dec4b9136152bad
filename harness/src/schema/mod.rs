//! JSON Schemas of the files that users write. They are traced from the types that read those
//! files, and completed here wherever the planner picks a type by hand.

mod trace;

use faultgauge_faults::{Fault, Method, Naming};
use faultgauge_record::Standing;
use serde_json::{Value, json};

use crate::input::Kind;
use crate::spec::scenario::{
    AttachedServer, Check, FaultStep, IdleStep, OpStep, Scenario, Timing, WaitForLine, WaitForMove,
    WaitForOutcome, WaitForSignal, WaitStep,
};
use crate::spec::system::{Condition, System};
use crate::suite::SuiteFile;
use trace::schema_of;

pub fn of(kind: Kind) -> Value {
    let mut schema = match kind {
        Kind::Scenario => scenario(),
        Kind::Suite => schema_of::<SuiteFile>(),
        Kind::System => system(),
    };
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = format!("A faultgauge {}", kind.noun()).into();
    schema
}

fn system() -> Value {
    let mut system = schema_of::<System>();
    remove(&mut system, "here");
    for state in ["ready", "leader"] {
        *at(&mut system, &["role", "*", state]) = or("string", schema_of::<Condition>());
    }
    system
}

fn scenario() -> Value {
    let mut scenario = schema_of::<Scenario>();
    *at(&mut scenario, &["cluster", "names"]) = or("boolean", schema_of::<Naming>());
    *at(&mut scenario, &["cluster", "attach", "*"]) = or("string", schema_of::<AttachedServer>());
    *at(&mut scenario, &["step", "*"]) = json!({"anyOf": steps()});
    *at(&mut scenario, &["check", "*"]) = schema_of::<Check>();
    for standing in Standing::ALL.into_iter().chain([Standing::Linearizable]) {
        at(&mut scenario, &["check"])["properties"][standing.name()] = json!({"type": "boolean"});
    }
    scenario
}

/// One table for each fault, and for each other thing that a step can do.
fn steps() -> Vec<Value> {
    let mut wait = schema_of::<WaitStep>();
    *at(&mut wait, &["wait"]) = json!({"anyOf": [
        {"enum": ["settled"]},
        schema_of::<WaitForLine>(),
        schema_of::<WaitForSignal>(),
        schema_of::<WaitForOutcome>(),
        schema_of::<WaitForMove>(),
    ]});
    let mut steps = vec![
        ("op", schema_of::<OpStep>()),
        ("idle", schema_of::<IdleStep>()),
        ("wait", wait),
    ];
    let mut faults = schema_of::<Fault>();
    for (name, about) in Fault::KINDS {
        let mut fault = joined(schema_of::<FaultStep>(), at(&mut faults, &[name]).take());
        *at(&mut fault, &["fault"]) = json!({"enum": [name], "description": about});
        // The planner turns a point into methods.
        if remove(&mut fault, "methods") {
            *at(&mut fault, &["point"]) = or("string", schema_of::<Method>());
        }
        steps.push(("fault", fault));
    }
    let with_timing = |(verb, step): (&str, Value)| {
        let mut step = joined(schema_of::<Timing>(), step);
        step["required"] = json!([verb]);
        step
    };
    steps.into_iter().map(with_timing).collect()
}

/// The schema of a key, where `*` is any name.
fn at<'a>(schema: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(schema, |table, key| {
        let own = match *key {
            "*" => table.get_mut("additionalProperties"),
            key => table["properties"].get_mut(key),
        };
        own.unwrap_or_else(|| panic!("the grammar has no {path:?}"))
    })
}

fn or(plain: &str, table: Value) -> Value {
    json!({"anyOf": [{"type": plain}, table]})
}

fn joined(mut table: Value, other: Value) -> Value {
    for (key, own) in other["properties"].as_object().into_iter().flatten() {
        table["properties"][key] = own.clone();
    }
    table
}

fn remove(table: &mut Value, key: &str) -> bool {
    (table["properties"].as_object_mut()).is_some_and(|keys| keys.remove(key).is_some())
}
