//! JSON Schemas of the files that users write, from the types that read those files.

use std::borrow::Cow;

use faultgauge_faults::Fault;
use faultgauge_record::DefaultCheck;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::input::{Kind, Words};
use crate::plan::default_checks;
use crate::spec::scenario::{Check, Scenario};
use crate::spec::step::{FaultKeys, IdleStep, OpStep, Step, Timing, WaitStep};
use crate::spec::suite::SuiteFile;
use crate::spec::system::System;

pub fn schema(kind: Kind) -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut generator = settings.into_generator();
    let mut schema = Value::from(match kind {
        Kind::Scenario => generator.root_schema_for::<Scenario>(),
        Kind::Suite => generator.root_schema_for::<SuiteFile>(),
        Kind::System => generator.root_schema_for::<System>(),
    });
    schema["title"] = format!("A faultgauge {}", kind.noun()).into();
    if let Some(checks) = schema.pointer_mut("/properties/check") {
        checks["additionalProperties"] = generator.subschema_for::<Check>().into();
        for check in default_checks::known() {
            checks["properties"][check.name()] = json!({"type": "boolean"});
        }
        let of = json!({"type": "object", "properties": {"of": generator.subschema_for::<Words>()}, "required": ["of"], "additionalProperties": false});
        checks["properties"][DefaultCheck::NoLostWrites.name()] =
            json!({"anyOf": [{"type": "boolean"}, of]});
    }
    if kind == Kind::Scenario {
        let mut entries = Value::from(generator.subschema_for::<Step>());
        for entry in entries["anyOf"].as_array_mut().into_iter().flatten() {
            entry["properties"]["weight"] = json!({"type": "integer", "minimum": 0});
        }
        schema["properties"]["pool"] = json!({"type": "object", "additionalProperties": entries});
        for section in ["client", "cluster", "data", "load", "pool"] {
            allow_any(&mut schema["properties"][section]);
        }
    }
    schema
}

/// Lets `{ any = [...] }` stand for this value, and for each one inside it.
fn allow_any(schema: &mut Value) {
    allow_any_inside(schema);
    let any = json!({"type": "object", "properties": {"any": {"type": "array", "minItems": 1}}, "required": ["any"], "additionalProperties": false});
    *schema = json!({"anyOf": [schema.take(), any]});
}

fn allow_any_inside(schema: &mut Value) {
    for (word, inner) in schema.as_object_mut().into_iter().flatten() {
        match (word.as_str(), inner) {
            ("properties", Value::Object(keys)) => keys.values_mut().for_each(allow_any),
            ("additionalProperties", each @ Value::Object(_)) => allow_any(each),
            ("anyOf", Value::Array(forms)) => forms.iter_mut().for_each(allow_any_inside),
            _ => {}
        }
    }
}

/// One table for each fault, and for each other thing that a step can do. A derived schema would
/// let each have the keys of all.
impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut op = Value::from(generator.subschema_for::<OpStep>());
        op["properties"]["partition"] = op["properties"]["name"].clone();
        let idle = generator.subschema_for::<IdleStep>().into();
        let mut steps = vec![op, idle, generator.subschema_for::<WaitStep>().into()];
        let fault_keys = generator.subschema_for::<FaultKeys>();
        for ((name, about), own) in Fault::KINDS.into_iter().zip(Fault::schemas(generator)) {
            let mut fault = joined(own.into(), &fault_keys);
            fault["properties"]["fault"] = json!({"enum": [name], "description": about});
            steps.push(fault);
        }
        let timing = generator.subschema_for::<Timing>();
        let steps = Vec::from_iter(steps.into_iter().map(|step| joined(step, &timing)));
        json_schema!({"anyOf": steps})
    }
}

/// The table, with the keys of another as well.
fn joined(mut table: Value, other: &Schema) -> Value {
    let other = other.as_value();
    for (key, own) in other["properties"].as_object().into_iter().flatten() {
        table["properties"][key] = own.clone();
    }
    let required = [&table, other].map(|it| it["required"].as_array().cloned().unwrap_or_default());
    table["required"] = required.concat().into();
    table
}
