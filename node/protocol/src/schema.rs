//! The protocol as JSON Schema, derived from the types that the node itself reads and writes.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{Call, FromViewer, Line, Request, ToViewer, VERSION};

/// A schema for any line on the socket. Among its `$defs`, `request.OP` is one request, and
/// `reply.OP` is what the `ok`, or each `item`, of its answer holds.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft2020_12;
    let mut builder = Builder {
        // A type that travels both ways is read more leniently than it is written, so the
        // two cannot share a definition.
        read: settings().with(|it| it.inline_subschemas = true).into_generator(),
        written: settings().for_serialize().into_generator(),
        definitions: Map::new(),
        requests: Vec::new(),
    };
    Request::describe(&mut builder);
    let Builder { mut written, mut definitions, requests, .. } = builder;
    let lines = json!([
        { "$ref": "#/$defs/Request" },
        written.subschema_for::<Line<Value>>(),
        written.subschema_for::<FromViewer>(),
        written.subschema_for::<ToViewer>(),
    ]);
    definitions.insert("Request".into(), json!({ "oneOf": requests }));
    definitions.extend(written.take_definitions(true));
    json!({
        "$schema": settings().meta_schema,
        "title": format!("A line of the tabmesh client protocol, version {VERSION}"),
        "anyOf": lines,
        "$defs": definitions,
    })
}

pub(crate) struct Builder {
    read: SchemaGenerator,
    written: SchemaGenerator,
    definitions: Map<String, Value>,
    requests: Vec<Value>,
}

impl Builder {
    pub fn call<C: Call<Reply: JsonSchema> + Default + JsonSchema>(&mut self) {
        let example: Request = C::default().into();
        let example = json!(example);
        let op = example["op"].as_str().unwrap_or_default();

        let mut request = C::json_schema(&mut self.read).to_value();
        request["required"] = json!(["v", "op"]);
        let fields = &mut request["properties"];
        fields["v"] = json!({ "const": VERSION });
        fields["op"] = json!({ "const": op });
        for common in ["tab", "as", "in", "project", "idempotency_key", "if_match"] {
            fields[common] = json!({ "type": ["string", "null"] });
        }
        fields["actions"] = json!({ "type": "boolean" });
        let reply = self.written.subschema_for::<C::Reply>();

        self.requests.push(json!({ "$ref": format!("#/$defs/request.{op}") }));
        self.definitions.insert(format!("request.{op}"), request);
        self.definitions.insert(format!("reply.{op}"), reply.into());
    }
}
