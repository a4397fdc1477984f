//! The schemas of the tools' results, cut from the gateway's OpenAPI description so that they cannot drift.

use anyhow::{Context, Result};
use rmcp::model::JsonObject;
use serde_json::{Value, json};

pub struct Schemas(Value);

impl Schemas {
    pub fn of_the_api() -> Result<Self> {
        Ok(Self(serde_json::to_value(tab_gateway::http::description())?))
    }

    /// An object's schema, with each `$ref` replaced by its target, since many clients follow none.
    pub fn object(&self, schema: &Value) -> Result<JsonObject> {
        let mut object: JsonObject = serde_json::from_value(self.inline(schema)?)?;
        object.insert("type".to_owned(), "object".into());
        Ok(object)
    }

    fn inline(&self, schema: &Value) -> Result<Value> {
        Ok(match schema {
            Value::Array(items) => items.iter().map(|item| self.inline(item)).collect::<Result<_>>()?,
            Value::Object(keys) => {
                let mut inlined = match keys.get("$ref").and_then(Value::as_str) {
                    Some(path) => {
                        let target = self.0.pointer(path.trim_start_matches('#'));
                        serde_json::from_value(self.inline(target.with_context(|| format!("no schema at {path}"))?)?)?
                    }
                    None => JsonObject::new(),
                };
                for (key, value) in keys.iter().filter(|(key, _)| *key != "$ref") {
                    inlined.insert(key.clone(), self.inline(value)?);
                }
                inlined.into()
            }
            other => other.clone(),
        })
    }
}

/// A type of the API.
pub fn api(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// The fields of a type of the API, none of them required.
pub fn fields_of(name: &str) -> Value {
    json!({"properties": api(&format!("{name}/properties"))})
}

/// A page of rows.
pub fn rows_of(name: &str) -> Value {
    json!({
        "required": ["rows"],
        "properties": {
            "rows": {"type": "array", "items": api(name)},
            "next": {"type": "string", "description": "If there are more rows, the `after` that reads them."},
        },
    })
}
