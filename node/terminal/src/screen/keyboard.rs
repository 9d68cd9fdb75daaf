//! The keyboard encodings that a program has asked for. alacritty ignores modifyOtherKeys,
//! keeps the kitty protocol's stacks private, and panics when one is full.

/// The oldest entry goes when a stack is this deep.
const DEEPEST: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Keyboard {
    pub modify_other_keys: u16,
    /// The kitty protocol's flags, for the main and the alternate screen.
    pub stacks: [Stack; 2],
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Stack {
    /// The flags in force while nothing is pushed.
    base: u16,
    pushed: Vec<u16>,
}

impl Stack {
    pub fn flags(&self) -> u16 {
        self.pushed.last().copied().unwrap_or(self.base)
    }

    pub fn push(&mut self, flags: u16) {
        if self.pushed.len() == DEEPEST {
            self.pushed.remove(0);
        }
        self.pushed.push(flags);
    }

    pub fn pop(&mut self, count: u16) {
        self.pushed.truncate(self.pushed.len().saturating_sub(count.into()));
        if self.pushed.is_empty() {
            self.base = 0;
        }
    }

    pub fn set(&mut self, flags: u16, how: u16) {
        let current = self.pushed.last_mut().unwrap_or(&mut self.base);
        *current = match how {
            2 => *current | flags,
            3 => *current & !flags,
            _ => flags,
        };
    }

    /// The output that builds this stack from an empty one.
    pub fn restore(&self) -> String {
        let base = (self.base != 0).then(|| format!("\x1b[={}u", self.base));
        base.into_iter().chain(self.pushed.iter().map(|flags| format!("\x1b[>{flags}u"))).collect()
    }
}
