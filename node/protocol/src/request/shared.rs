//! Personas and shared files.

use crate::{RevisionId, reply};

requests! {
    Shared:

    PersonaList {} -> Vec<reply::Persona>, allow [Agent, Browser];

    PersonaGet { pub name: String } -> reply::Persona, allow [Agent, Browser];

    /// Makes a persona, or changes what is given. Empty text clears a field.
    PersonaSet {
        pub name: String,
        pub description: Option<String>,
        pub instructions: Option<String>,
        pub roles: Option<Vec<String>>,
        pub harness: Option<String>,
        pub model: Option<String>,
        /// Fail if it exists.
        pub only_new: bool,
        /// If the name is only another person's, make one's own instead of failing.
        pub own: bool,
        /// It is to belong to the caller's project.
        pub in_project: bool,
        /// The persona as the caller read it. Fail if a field that is given has changed since.
        pub if_was: Option<reply::Persona>,
    } -> reply::Persona, allow [Agent, Browser];

    /// Reads Markdown with front matter.
    PersonaImport {
        pub markdown: String,
        /// In place of the name in the front matter.
        pub name: Option<String>,
        /// The name to use if there is no other, such as the file's.
        pub default_name: Option<String>,
        /// It is to belong to the caller's project.
        pub in_project: bool,
    } -> reply::Imported, allow [Agent];

    PersonaExport { pub name: String } -> String, allow [Agent];

    /// Its notes are kept, and return if it is made again. Its fields do not.
    PersonaRemove { pub name: String } -> reply::Done, allow [Browser], action "remove a persona";

    Note {
        /// The caller's own if absent.
        pub persona: Option<String>,
        pub text: String,
    } -> reply::Posted, allow [Agent, Browser];

    /// A persona's latest notes, oldest first.
    Notes {
        /// The caller's own if absent.
        pub persona: Option<String>,
        /// Only those that hold all these words.
        pub search: Option<String>,
        /// How many at most; 50 if absent.
        pub last: Option<usize>,
        /// Only notes that come before this one.
        pub before: Option<String>,
    } -> Vec<reply::Message>, allow [Agent, Browser];

    /// The caller's next `file_put` merges against what this gives.
    FileGet {
        pub name: String,
        /// One version from the history, in place of the present text.
        pub version: Option<String>,
        /// What the caller last got, as for a later page of it.
        pub again: bool,
        /// Only a look: what the next `file_put` merges against stays as it is.
        pub peek: bool,
    } -> reply::File, allow [Agent, Browser];

    FilePut {
        pub name: String,
        pub text: String,
        /// The `versions` of which this is an edit; an empty list, if the file must be new.
        /// What the caller last got then neither counts nor changes.
        pub base: Option<Vec<RevisionId>>,
    } -> reply::File, allow [Agent, Browser];

    FileList {} -> Vec<String>, allow [Agent, Browser];

    /// A file's latest versions, oldest first.
    FileHistory {
        pub name: String,
        /// How many at most; 1,000 if absent.
        pub last: Option<usize>,
        /// Only versions that come before this one.
        pub before: Option<String>,
    } -> Vec<reply::Revision>, allow [Agent, Browser];
}
