//! Text from standard input and files, read within the protocol's bounds.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, StdinLock},
    path::{self, Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Result, limits};

const BOM: &str = "\u{feff}";
/// Enough to hold the longest text with a BOM and a CRLF, and to see that there is more.
const MOST: u64 = (limits::BODY + BOM.len() + 3) as u64;

/// The argument itself, or all of standard input for `-`.
pub fn text(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    io::stdin().lock().take(MOST).read_to_end(&mut bytes).map_err(unreadable)?;
    decode(&bytes, "standard input")
}

/// A text file exactly as it is, or standard input for `-`.
pub fn file(path: &Path) -> Result<String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let read = match path.to_str() {
        Some("-") => io::stdin().take(limits::FILE as u64 + 1).read_to_end(&mut bytes),
        _ => File::open(path)
            .and_then(|file| file.take(limits::FILE as u64 + 1).read_to_end(&mut bytes)),
    };
    read.map_err(|error| Error::cannot(format_args!("read {name}"), error, "check the path"))?;
    if bytes.len() > limits::FILE {
        let message = format!("{name} is longer than {} MiB", limits::FILE >> 20);
        return Err(Error::new(Code::TooLarge, message, "send it with `--attach` instead"));
    }
    utf8(&bytes, name)
}

/// The node has a folder of its own, so it is given no relative path.
pub fn absolute(path: impl AsRef<Path>) -> Result<PathBuf> {
    path::absolute(&path).map_err(|error| {
        Error::cannot(
            format_args!("find {:?}", path.as_ref()),
            error,
            "give a path from a folder that exists",
        )
    })
}

/// Standard input, a line at a time and without blank lines.
pub struct Lines {
    reader: BufReader<StdinLock<'static>>,
    number: u64,
}

impl Lines {
    pub fn new() -> Self {
        Self { reader: BufReader::with_capacity(limits::BODY, io::stdin().lock()), number: 0 }
    }

    /// Whether the next line is already here, so that reading it cannot block.
    pub fn is_ready(&self) -> bool {
        self.reader.buffer().trim_ascii_start().contains(&b'\n')
    }

    pub fn read(&mut self) -> Result<Option<String>> {
        loop {
            let mut bytes = Vec::new();
            (&mut self.reader).take(MOST).read_until(b'\n', &mut bytes).map_err(unreadable)?;
            if bytes.is_empty() {
                return Ok(None);
            }
            self.number += 1;
            let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let line = decode(line, format_args!("line {}", self.number))?;
            if !line.trim().is_empty() {
                return Ok(Some(line));
            }
        }
    }
}

fn decode(bytes: &[u8], what: impl std::fmt::Display) -> Result<String> {
    let bytes = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
    if bytes.len() > limits::BODY {
        let message = format!("{what} is longer than {} MiB", limits::BODY >> 20);
        return Err(Error::new(
            Code::TooLarge,
            message,
            "split it, or send it as a file with `--attach`",
        ));
    }
    utf8(bytes, what)
}

fn utf8(bytes: &[u8], what: impl std::fmt::Display) -> Result<String> {
    str::from_utf8(bytes).map(Into::into).map_err(|e| {
        let message = format!("{what} is not UTF-8 text, from byte {} on", e.valid_up_to());
        Error::new(Code::Invalid, message, "convert it first, as with `iconv -t UTF-8`")
    })
}

fn unreadable(error: io::Error) -> Error {
    Error::cannot("read standard input", error, "give it a file or a pipe")
}
