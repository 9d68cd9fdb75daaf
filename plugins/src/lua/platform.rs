//! The crate's only `unsafe`.
#![allow(unsafe_code)]

use mlua::{Lua, LuaOptions, StdLib};

/// A state with the standard library but for `package`, and with `debug`. Only that can tell at which
/// line a coroutine ran out of memory, since Lua calls no message handler for that error.
pub fn new_state() -> Lua {
    let libraries = StdLib::COROUTINE
        | StdLib::DEBUG
        | StdLib::IO
        | StdLib::MATH
        | StdLib::OS
        | StdLib::STRING
        | StdLib::TABLE
        | StdLib::UTF8;
    // SAFETY: `debug` and binary chunks can break what mlua relies on. The prelude runs before any
    // plugin's code, leaves that only `debug.traceback`, and loads only text. Without `package`, no
    // C library can be loaded.
    unsafe { Lua::unsafe_new_with(libraries, LuaOptions::new()) }
}
