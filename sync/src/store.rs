//! The SQLite file: its format version, and its one open transaction.

use std::{cell::Cell, fs::File, io, path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row};
use serde::Serialize;

/// The format that this version writes, kept in SQLite's `user_version`.
pub(crate) const FORMAT: u32 = 2;

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store has format {0}, and this version of tabmesh reads up to {FORMAT}")]
    Newer(u32),
    #[error("the store has format {0}, and has yet to be upgraded")]
    Older(u32),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    #[error("its log cannot be flushed to disk: {0}")]
    Flush(#[from] io::Error),
    #[error(transparent)]
    Automerge(#[from] automerge::AutomergeError),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::damaged(error),
            _ => Self::Sqlite(error),
        }
    }
}

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// Always inside a transaction, so nothing is kept before [`Store::commit`].
pub struct Store {
    connection: Connection,
    /// SQLite's write-ahead log, if flushing it is left to us. That tells a write that failed,
    /// which can be undone, from a flush that failed, which cannot.
    log: Option<File>,
    /// How many rows the connection had changed at the last write, and at the last that is flushed.
    written: Cell<u64>,
    flushed: Cell<Option<u64>>,
    /// The log may hold something that has been erased.
    must_truncate: Cell<bool>,
    must_vacuum: Cell<bool>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let store = Self::new(Connection::open(path)?)?;
        // After a failed flush, the log may hold pages that the system wrongly takes to be on
        // disk, so they are copied out of it. A full disk or a running backup can cut that short,
        // and the node must start all the same.
        store.connection.execute_batch("COMMIT; PRAGMA synchronous = NORMAL")?;
        store.must_truncate.set(true);
        store.truncate_log();
        store.connection.execute_batch("BEGIN")?;
        let mut log = path.canonicalize()?.into_os_string();
        log.push("-wal");
        Ok(Self { log: Some(File::options().write(true).open(log)?), ..store })
    }

    /// For tests and simulation, which choose their own connection.
    pub fn new(connection: Connection) -> Result<Self> {
        // Checked first, so that a store of another format is left exactly as it was.
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        match format {
            0 | FORMAT => {}
            ..FORMAT => return Err(Error::Older(format)),
            _ => return Err(Error::Newer(format)),
        }
        connection.set_prepared_statement_cache_capacity(256);
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = ON; BEGIN",
        )?;
        let store = Self::unchecked(connection);
        if format == 0 {
            store.connection.execute_batch(include_str!("store.sql"))?;
            store.connection.pragma_update(None, "user_version", FORMAT)?;
            store.commit()?;
        }
        Ok(store)
    }

    /// Whatever its format.
    pub(crate) fn unchecked(connection: Connection) -> Self {
        let (written, flushed, must_truncate, must_vacuum) = Default::default();
        Self { connection, log: None, written, flushed, must_truncate, must_vacuum }
    }

    /// A store that may be in use, as it is at this moment.
    pub fn snapshot(path: &Path) -> Result<Self> {
        Self::new(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?)
    }

    /// Writes a store that may be in use, as it was at one moment, into an empty file.
    pub fn copy(from: &Path, to: &Path) -> Result<()> {
        let source = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        Ok(source.execute("VACUUM INTO ?", [to.to_string_lossy()]).map(drop)?)
    }

    /// Reads every page.
    pub fn check(&self) -> Result<()> {
        match self.row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            Some(fault) if fault != "ok" => Err(Error::Damaged(fault)),
            _ => Ok(()),
        }
    }

    /// Returns once everything written so far is on disk.
    pub fn commit(&self) -> Result<()> {
        self.write()?;
        self.flush()
    }

    /// Ends the transaction. It now outlasts this process, but not yet a loss of power.
    pub(crate) fn write(&self) -> Result<()> {
        self.execute("COMMIT", [])?;
        self.written.set(self.connection.total_changes());
        self.execute("BEGIN", []).map(drop)
    }

    /// Returns once every transaction that has ended is on disk. After an error, nobody can know
    /// whether they are, and the store must be opened again.
    pub fn flush(&self) -> Result<()> {
        let changes = Some(self.written.get());
        if let Some(log) = self.log.as_ref().filter(|_| changes != self.flushed.get()) {
            log.sync_data()?;
            self.flushed.set(changes);
        }
        if self.is_scrubbing() { self.scrub() } else { Ok(()) }
    }

    /// Whether the next flush has more to do, since a reader has kept the last from doing it.
    pub fn is_scrubbing(&self) -> bool {
        self.log.is_some() && (self.must_truncate.get() || self.must_vacuum.get())
    }

    /// Whether something has been erased since the log was last emptied.
    pub(crate) fn has_erased(&self) -> bool {
        self.must_truncate.get()
    }

    pub(crate) fn plan_truncation(&self) {
        self.must_truncate.set(true);
    }

    /// The next flush writes the file afresh, and gives the free room back.
    pub(crate) fn plan_vacuum(&self) {
        self.must_vacuum.set(true);
    }

    fn scrub(&self) -> Result<()> {
        self.execute("COMMIT", [])?;
        if self.must_vacuum.take() {
            self.must_truncate.set(true);
            if let Err(error) = self.connection.execute_batch("VACUUM") {
                tracing::warn!(%error, "the store keeps its free room for later writes");
            }
        }
        self.truncate_log();
        self.execute("BEGIN", []).map(drop)
    }

    /// It does not wait for readers, such as a backup.
    fn truncate_log(&self) {
        let attempt = || {
            self.connection.busy_timeout(Duration::ZERO)?;
            let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
            let is_busy = self.connection.query_row(sql, [], |row| row.get::<_, bool>(0));
            self.connection.busy_timeout(BUSY_TIMEOUT).and(is_busy)
        };
        self.must_truncate.set(attempt().unwrap_or(true));
    }

    pub(crate) fn roll_back(&self) -> Result<()> {
        // Some errors, a full disk among them, have rolled back already.
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK", [])?;
        }
        self.execute("BEGIN", []).map(drop)
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Returns the number of rows changed.
    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(crate) fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<Result<_, _>>()?)
    }

    pub(crate) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    /// Visits rows until `visit` returns false.
    pub(crate) fn scan(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            if !visit(row)? {
                break;
            }
        }
        Ok(())
    }
}

/// Postcard, for the views: it fails only on sequences of unknown length.
pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("our types always serialise")
}

/// Whether numbers from a peer fit in SQLite's signed integers.
pub(crate) fn fits<const N: usize>(numbers: [u64; N]) -> bool {
    numbers.into_iter().all(|number| i64::try_from(number).is_ok())
}

/// Lets types stand in a column as their postcard encoding.
macro_rules! stored_as_postcard {
    ($($type:ty),*) => {$(
        impl rusqlite::ToSql for $type {
            fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                slot.assign_transient_blob(&$crate::store::pack(self))
            }
        }

        impl rusqlite::types::FromSql for $type {
            fn column_result(
                value: rusqlite::types::ValueRef,
            ) -> rusqlite::types::FromSqlResult<Self> {
                postcard::from_bytes(value.as_blob()?).map_err(rusqlite::types::FromSqlError::other)
            }
        }
    )*};
}
pub(crate) use stored_as_postcard;
