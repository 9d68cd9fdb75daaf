//! JSON that is stored, hashed or compared.

use serde_json::Value;

/// With the keys of each object sorted. `serde_json` keeps them in the order that they came, if any
/// crate of the binary asks it to.
pub fn canonical_json(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_of_keys_leaves_no_trace() {
        let value = serde_json::json!({ "b": [{ "d": 1, "c": 2 }], "a": null });
        assert_eq!(super::canonical_json(value), r#"{"a":null,"b":[{"c":2,"d":1}]}"#);
    }
}
