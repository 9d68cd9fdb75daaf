//! Lists that hold only the latest of their kind, and say so.

use tabmesh_protocol::Result;

use crate::output;

// Which part of a list to print. clap would show a doc comment as the verb's own.
#[derive(clap::Args)]
pub struct Page {
    /// How many of the latest [default: 50 of messages and notes, 1000 of anything else]
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Only those that come before this one
    #[arg(long, value_name = "ID")]
    before: Option<String>,
}

impl Page {
    /// `list` is given how many at most, and the id to end before. It returns the oldest first.
    pub fn fetch<T>(
        self,
        id: impl Fn(&T) -> String,
        list: impl Fn(Option<usize>, Option<String>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let items = list(self.last, self.before)?;
        if let Some(first) = items.first().map(id)
            && !list(Some(1), Some(first.clone()))?.is_empty()
        {
            let count = items.len();
            output::note(&format!(
                "only {count} are listed; `--before {first}` lists earlier ones"
            ));
        }
        Ok(items)
    }
}
