//! Everything that a client can ask. Names, addresses and ids travel as the user typed
//! them: the node is the one place that reads them.

use std::{fmt, path::PathBuf};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeOwned},
};

/// One request line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    /// The [`crate::VERSION`] that the client speaks.
    pub v: u32,
    /// The caller's `TABMESH_TAB`, or else `@` and its `TABMESH_DRIVEN`.
    /// The node trusts the caller's ancestry first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tab: Option<String>,
    /// An agent of this node for the operator to act as.
    #[serde(default, rename = "as", skip_serializing_if = "Option::is_none")]
    pub acting_as: Option<String>,
    /// The caller's folder. Its repository is the project in which names are looked up.
    #[serde(default, rename = "in", skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// A project's name or root commit, in place of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Say with each item of the reply what it lets the caller do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub actions: bool,
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The node fills in these two. They are never on the socket.
    #[serde(skip)]
    pub environment: CallerEnvironment,
    #[serde(skip)]
    pub repository: Option<Repository>,
    #[serde(flatten)]
    pub request: Request,
}

impl Envelope {
    /// From the operator, in this version.
    pub fn new(request: impl Into<Request>) -> Self {
        Self {
            v: crate::VERSION,
            tab: None,
            acting_as: None,
            folder: None,
            project: None,
            actions: false,
            conditions: Conditions::default(),
            environment: CallerEnvironment::default(),
            repository: None,
            request: request.into(),
        }
    }
}

/// What the node has found around a caller's folder.
#[derive(Debug, Clone, PartialEq)]
pub struct Repository {
    pub root_commit: String,
    /// The name that its `tabmesh.toml` gives it, if any.
    pub declared_name: Option<String>,
    /// Its main work tree.
    pub clone: PathBuf,
}

/// What the node has read of a calling process that descends from no agent.
#[derive(Clone, Default, PartialEq)]
pub struct CallerEnvironment {
    /// Each is `NAME=VALUE`.
    pub variables: Vec<String>,
    /// The set-up workspaces that it is in, or has just left.
    pub workspaces: Vec<PathBuf>,
}

impl CallerEnvironment {
    pub fn has(&self, mark: &JobMark) -> bool {
        self.variables.contains(&mark.variable)
            && mark.workspace.as_ref().is_none_or(|folder| self.workspaces.contains(folder))
    }
}

/// Variables may hold secrets.
impl fmt::Debug for CallerEnvironment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CallerEnvironment").finish_non_exhaustive()
    }
}

/// A request, tied to the type of its reply.
pub trait Call: Into<Request> {
    type Reply: DeserializeOwned;
}

/// Those who may make a request only if it allows them. A person at the node's own machine may
/// make any.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// An agent, or a program that one has started.
    Agent,
    /// A page that `tabmesh web` has admitted.
    Browser,
    /// Another node that may control this one's tabs.
    Controller,
    /// Any other node of the mesh.
    Member,
}

/// Who may make one request.
#[derive(Debug, Clone, Copy)]
pub struct Access {
    roles: &'static [Role],
    action: &'static [&'static str],
}

impl Access {
    pub fn allows(self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    /// What it does, to follow "cannot" in a refusal.
    pub fn action(self) -> &'static str {
        self.action.first().unwrap_or(&"make that request")
    }
}

/// One group of requests: a struct for each, and an enum of them all. After its reply, each names
/// the [`Role`]s that it allows, and may word its action.
macro_rules! requests {
    ($group:ident: $(
        $(#[$doc:meta])* $name:ident { $($fields:tt)* } -> $reply:ty
        $(, allow [$($role:ident),*])? $(, action $action:literal)?;
    )*) => {
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(tag = "op", rename_all = "snake_case")]
        #[allow(clippy::large_enum_variant, reason = "a request is boxed wherever it is kept")]
        pub enum $group {
            $($name($name),)*
        }

        impl $group {
            pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub(super) fn access(&self) -> $crate::request::Access {
                match self {
                    $(Self::$name(_) => $crate::request::Access {
                        roles: &[$($($crate::request::Role::$role),*)?],
                        action: &[$($action)?],
                    },)*
                }
            }

            pub(super) fn describe(schema: &mut $crate::schema::Builder) {
                $(schema.call::<$name>();)*
            }
        }

        $(
            $(#[$doc])*
            #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
            #[derive(schemars::JsonSchema)]
            #[serde(default)]
            pub struct $name { $($fields)* }

            impl From<$name> for $crate::Request {
                fn from(call: $name) -> Self {
                    Self::$group($group::$name(call))
                }
            }

            impl $crate::Call for $name {
                type Reply = $reply;
            }
        )*
    };
}

mod branches;
mod budgets;
mod channels;
mod conditions;
mod mail;
mod mesh;
mod panes;
mod people;
mod plugins;
mod project;
mod sessions;
mod shared;
mod tabs;
mod transfers;
mod usage;
mod work;

pub use self::{
    branches::*, budgets::*, channels::*, conditions::*, mail::*, mesh::*, panes::*, people::*,
    plugins::*, project::*, sessions::*, shared::*, tabs::*, transfers::*, usage::*, work::*,
};

macro_rules! groups {
    ($($group:ident),*) => {
        /// On the socket, the groups leave no trace: `op` alone names a request.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Request {
            $($group($group),)*
        }

        impl Request {
            pub fn access(&self) -> Access {
                match self {
                    $(Self::$group(request) => request.access(),)*
                }
            }

            pub(crate) fn describe(schema: &mut crate::schema::Builder) {
                $($group::describe(schema);)*
            }
        }

        // Not `untagged`, which would hide what is wrong with a request.
        impl<'de> Deserialize<'de> for Request {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let fields = serde_json::Value::deserialize(deserializer)?;
                let op = fields["op"].as_str().ok_or(de::Error::missing_field("op"))?;
                let name = op.replace('_', "");
                $(if $group::NAMES.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
                    return $group::deserialize(fields).map(Self::$group).map_err(de::Error::custom);
                })*
                Err(de::Error::custom(format_args!("there is no op {op:?}")))
            }
        }
    };
}

groups!(
    Mesh, Persons, Tabs, Panes, Sessions, Mail, Channels, Transfers, Work, Shared, Project,
    Branches, Caps, Plugins, Spending
);
