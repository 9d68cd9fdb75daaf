use tabmesh_protocol::{
    reply::{Budget, BudgetScope},
    request::{BudgetSet, Budgets, Tokens},
};

use crate::{
    context::Context,
    failure::Outcome,
    output,
    render::{self, grouped},
};

#[derive(clap::Args)]
pub struct Args {
    /// An agent of yours; without one, `--project P` means that project's budget
    name: Option<String>,
    /// The budget of all your agents together
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// Input and output tokens a day, such as 500k, 2M or 1,000,000
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    tokens: Option<String>,
    /// Remove the budget
    #[arg(long, conflicts_with = "tokens")]
    remove: bool,
}

pub fn run(cx: &Context, Args { name: agent, all, tokens, remove }: Args) -> Outcome {
    let budgets = match tokens.map(Tokens::Text) {
        None if !remove => cx.call(Budgets { agent })?,
        tokens => {
            let in_project = agent.is_none() && cx.project.is_some();
            let before = remove.then(|| cx.call(Budgets { agent: None })).transpose()?;
            let left = cx.call(BudgetSet { agent, in_project, all, tokens, remove })?;
            if before.is_some_and(|before| before.len() == left.len()) {
                output::note("there was no such budget to remove");
            }
            left
        }
    };
    cx.print(&budgets, |budgets| match budgets.is_empty() {
        true => "no budgets; `tabmesh budget NAME --tokens N` sets one".into(),
        false => render::table(budgets.iter().map(row)),
    })
}

fn row(Budget { scope, name, tokens, used, is_spent, is_declared }: &Budget) -> [String; 4] {
    let whose = match scope {
        BudgetScope::All => "all agents".into(),
        _ => format!("{scope} {}", name.as_deref().unwrap_or_default()),
    };
    let tokens = tokens.map_or("an unknown number of".into(), grouped);
    [
        whose,
        format!("{} of {tokens} tokens today", grouped(*used)),
        if *is_spent { "used up" } else { "" }.into(),
        if *is_declared { "from tabmesh.toml" } else { "" }.into(),
    ]
}
