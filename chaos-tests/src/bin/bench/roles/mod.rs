//! The parts that this program plays as a process on a host, where a row needs a client or a
//! tab's program that can keep time.

pub mod crowd;
pub mod harness;
pub mod printer;

use std::{env, path::PathBuf};

use serde::{Deserialize, Serialize};

const FLAG: &str = "--role";

#[derive(Serialize, Deserialize)]
pub enum Role {
    Crowd { clients: usize, to: String, bodies: PathBuf },
    Harness { rounds: usize, report: PathBuf, agora: PathBuf },
    Printer { file: PathBuf, orders: PathBuf },
}

impl Role {
    /// The program and arguments that play it.
    pub fn command(&self) -> [String; 3] {
        let own = env::current_exe().expect("this program's path");
        [own.display().to_string(), FLAG.into(), serde_json::to_string(self).expect("JSON")]
    }

    /// The one that this process was started in.
    pub fn given() -> Option<Self> {
        let mut args = env::args().skip(1);
        args.next().filter(|flag| flag == FLAG)?;
        serde_json::from_str(&args.next()?).ok()
    }

    pub fn play(self) {
        match self {
            Self::Crowd { clients, to, bodies } => crowd::play(clients, &to, &bodies),
            Self::Harness { rounds, report, agora } => harness::play(rounds, &report, &agora),
            Self::Printer { file, orders } => printer::play(&file, &orders),
        }
    }
}
