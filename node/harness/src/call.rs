//! A hook's call, from a harness that strays from Claude Code's JSON or that is not the one whose
//! files named the hook.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tabmesh_protocol::Result;
use tabmesh_terminal::profile::Pattern;

use super::{Harness, invalid};

impl Harness {
    /// The call with Claude Code's fields, unless it is one that means nothing to tabmesh.
    pub fn read_call<T: DeserializeOwned>(&self, input: &[u8]) -> Option<T> {
        if self.fields.is_empty() && self.only_if.is_empty() {
            return serde_json::from_slice(input).ok();
        }
        let mut call: Value = serde_json::from_slice(input).ok()?;
        let conditions = self.only_if.get(call["hook_event_name"].as_str()?);
        for (field, source) in conditions.into_iter().flatten() {
            self.pattern(source).ok()?.find(call[field].as_str()?)?;
        }
        for (field, pointer) in &self.fields {
            if let (Value::Null, Some(value)) = (&call[field], call.pointer(pointer)) {
                call[field] = value.clone();
            }
        }
        serde_json::from_value(call).ok()
    }

    pub(super) fn pattern(&self, source: &str) -> Result<Pattern> {
        Pattern::try_from(source.to_owned()).map_err(|cause| invalid(&self.name, cause))
    }

    /// The other harness that has run a hook or a server from this one's files. `has_set` says
    /// whether the program that did so has set a variable, and not merely inherited it.
    pub fn borrower(&self, has_set: impl Fn(&str) -> bool) -> Option<&str> {
        let mut borrowers = self.borrowed_by.iter();
        let (name, _) = borrowers.find(|(_, variables)| variables.iter().any(|it| has_set(it)))?;
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::tests::builtin, *};

    fn read(harness: &str, call: Value) -> Option<Value> {
        builtin(harness).read_call(call.to_string().as_bytes())
    }

    #[test]
    fn a_field_that_is_missing_is_taken_from_where_the_harness_has_it() {
        let call = json!({ "hook_event_name": "PreToolUse", "tool_input": 1, "message": 2, "subagentType": "plan" });
        let call = read("grok", call).unwrap();
        assert_eq!((&call["agent_id"], &call["tool_input"]), (&json!("plan"), &json!(1)));
    }

    #[test]
    fn a_call_that_fails_its_condition_is_dropped() {
        let stop = |reason| read("grok", json!({ "hook_event_name": "Stop", "reason": reason }));
        assert!(stop(json!("end_turn")).is_some());
        assert!(stop(json!("shutdown")).or(stop(Value::Null)).is_none());
        assert!(read("grok", json!([])).is_none());
    }
}
