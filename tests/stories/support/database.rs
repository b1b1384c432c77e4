//! A fresh database for each story, and a look inside it.

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use std::path::Path;

pub struct Database {
    pub url: String,
}

macro_rules! query {
    ($database:expr, $kind:ty, $sql:expr) => {
        if $database.is_postgres() {
            let mut connection = PgConnection::connect(&$database.url).await.unwrap();
            sqlx::query_scalar::<_, $kind>(AssertSqlSafe($sql)).fetch_all(&mut connection).await.unwrap()
        } else {
            let mut connection = SqliteConnection::connect(&$database.url).await.unwrap();
            sqlx::query_scalar::<_, $kind>(AssertSqlSafe($sql)).fetch_all(&mut connection).await.unwrap()
        }
    };
}

impl Database {
    pub async fn create(folder: &Path) -> Self {
        let Ok(server) = std::env::var("COUNTERSIGN_TEST_POSTGRES") else {
            return Self::sqlite(&folder.join("countersign.db"));
        };
        let name = format!("story_{:x}", rand::random::<u64>());
        Self { url: format!("{server}/postgres") }.texts(&format!("CREATE DATABASE {name}")).await;
        Self { url: format!("{server}/{name}") }
    }

    pub fn sqlite(file: &Path) -> Self {
        Self { url: format!("sqlite://{}", file.display()) }
    }

    pub fn is_postgres(&self) -> bool {
        self.url.starts_with("postgres")
    }

    pub async fn count(&self, rows: &str) -> i64 {
        query!(self, i64, format!("SELECT COUNT(*) FROM {rows}"))[0]
    }

    /// The first column of each row.
    pub async fn texts(&self, sql: &str) -> Vec<String> {
        query!(self, String, sql.to_owned())
    }

    /// On SQLite this reads the files themselves, with their free pages.
    pub async fn assert_lacks(&self, words: &[&str]) {
        let stored = match self.url.strip_prefix("sqlite://") {
            // In another process, because closing the file here would drop the locks of a server in this one.
            Some(file) => {
                let read = tokio::process::Command::new("cat").args([file, &format!("{file}-wal")]).output().await;
                String::from_utf8_lossy(&read.unwrap().stdout).into_owned()
            }
            None => self.dump().await,
        };
        assert!(stored.contains("config_changed"), "nothing was read");
        for word in words {
            assert!(!stored.contains(word), "{word} before {:.200?}", super::between(&stored, word, "\0"));
        }
    }

    /// Everything that is stored, as text.
    pub async fn dump(&self) -> String {
        let Some(file) = self.url.strip_prefix("sqlite://") else {
            let mut dump = Vec::new();
            for table in self.texts("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'").await {
                dump.extend(self.texts(&format!("SELECT t::text FROM {table} t")).await);
            }
            return dump.join("\n");
        };
        let copy = format!("{file}.{:x}.copy", rand::random::<u64>());
        self.texts(&format!("VACUUM INTO '{copy}'")).await;
        String::from_utf8_lossy(&std::fs::read(copy).unwrap()).into_owned()
    }
}
