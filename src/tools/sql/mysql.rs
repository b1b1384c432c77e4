//! MySQL and MariaDB.

use super::Job;
use super::rows::Rows;
use crate::domain::text::shortened;
use crate::domain::{Effect, Json};
use crate::tools::LARGEST_RESULT;
use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use sqlx::mysql::types::MySqlTime;
use sqlx::mysql::{MySqlArguments, MySqlRow};
use sqlx::types::BigDecimal;
use sqlx::{Arguments, AssertSqlSafe, Either, Executor, MySqlConnection, Row, TypeInfo, ValueRef};

pub(super) async fn run(connection: &mut MySqlConnection, job: &Job) -> Result<Rows> {
    // MySQL and MariaDB each know one of the two, and only MariaDB reads `/*M!`.
    let (milliseconds, seconds) = (job.timeout.as_millis().min(u32::MAX.into()), job.timeout.as_secs_f64());
    let limit =
        format!("SET SESSION /*M! max_statement_time = {seconds} */ /*!50708 max_execution_time = {milliseconds} */");
    // For the session, because a change of the schema would end a mere transaction and then run.
    let access = if job.effect == Effect::Read { "READ ONLY" } else { "READ WRITE" };
    connection.execute(AssertSqlSafe(format!("{limit}; SET SESSION TRANSACTION {access}; START TRANSACTION"))).await?;
    if job.is_models {
        let grants = connection.fetch_all("SHOW GRANTS").await?;
        ensure!(
            grants.iter().all(|grant| grant.try_get_unchecked(0).is_ok_and(only_reads)),
            "this tool signs in as a user who can do more than read, so it runs no query. It needs one who can only SELECT"
        );
    }
    let mut arguments = MySqlArguments::default();
    for index in job.statement.placeholders() {
        bind(&mut arguments, &job.values[index]).map_err(anyhow::Error::from_boxed)?;
    }
    let query = sqlx::query_with(AssertSqlSafe(job.statement.with(|_| "?".into())), arguments);
    let (mut stream, mut rows) = (connection.fetch_many(query), Rows::default());
    while (job.effect == Effect::Write || !rows.is_full())
        && let Some(next) = stream.try_next().await?
    {
        match next {
            Either::Left(done) => rows.changed += done.rows_affected(),
            Either::Right(_) if rows.is_full() => {}
            Either::Right(row) => rows.add(&row, |index| value_at(&row, index))?,
        }
    }
    Ok(rows)
}

/// A read-only session could still write files, end other sessions or change the server's settings.
fn only_reads(grant: &str) -> bool {
    let Some((rights, _)) = grant.strip_prefix("GRANT ").and_then(|rest| rest.split_once(" ON ")) else {
        // A role that is in use has lines of its own.
        return true;
    };
    let outside_brackets: String = rights.split(['(', ')']).step_by(2).collect();
    !grant.contains("WITH GRANT OPTION")
        && outside_brackets.split(',').all(|right| ["USAGE", "SELECT", "SHOW VIEW"].contains(&right.trim()))
}

fn bind(arguments: &mut MySqlArguments, value: &Json) -> Result<(), sqlx::error::BoxDynError> {
    match value {
        Json::Null => arguments.add(None::<String>),
        Json::Bool(flag) => arguments.add(*flag),
        Json::Number(digits) if let Ok(integer) = digits.get().parse::<i64>() => arguments.add(integer),
        Json::Number(digits) => match digits.get().parse::<BigDecimal>() {
            Ok(decimal) if decimal.fractional_digit_count().abs() <= 65 => arguments.add(decimal),
            _ => Err(format!("{digits} is beyond what a DECIMAL holds").into()),
        },
        _ => arguments.add(value.text().into_owned()),
    }
}

fn value_at(row: &MySqlRow, index: usize) -> Result<Json> {
    let raw = row.try_get_raw(index)?;
    let bytes = || row.try_get_unchecked::<&[u8], _>(index);
    Ok(match raw.type_info().name() {
        // The driver takes the date 0000-00-00 for NULL.
        _ if raw.is_null() => Json::Null,
        kind if kind.ends_with("UNSIGNED") || ["YEAR", "BIT"].contains(&kind) => {
            Json::of(&row.try_get_unchecked::<u64, _>(index)?)?
        }
        // The driver calls any TINYINT(1) so, and only its check knows whether it is unsigned.
        "BOOLEAN" if let Ok(unsigned) = row.try_get::<u64, _>(index) => Json::of(&unsigned)?,
        kind if kind.ends_with("INT") || kind == "BOOLEAN" => Json::of(&row.try_get_unchecked::<i64, _>(index)?)?,
        "FLOAT" => Json::of(&row.try_get_unchecked::<f32, _>(index)?)?,
        "DOUBLE" => Json::of(&row.try_get_unchecked::<f64, _>(index)?)?,
        "DECIMAL" | "JSON" => {
            let text = str::from_utf8(bytes()?)?;
            // ZEROFILL pads a decimal.
            let unpadded =
                &text[text.as_bytes().windows(2).take_while(|pair| matches!(pair, [b'0', b'0'..=b'9'])).count()..];
            unpadded.parse().unwrap_or_else(|_| Json::String(text.into()))
        }
        "DATE" => Json::String(moment(bytes()?)[..10].into()),
        "DATETIME" => Json::String(moment(bytes()?)),
        "TIMESTAMP" => Json::String(moment(bytes()?) + "Z"),
        "TIME" => {
            let time = row.try_get_unchecked::<MySqlTime, _>(index)?;
            let (sign, rest) = (if time.sign().is_negative() { "-" } else { "" }, time.to_string());
            Json::String(format!("{sign}{:02}:{}", time.hours(), rest.split_once(':').unwrap_or_default().1))
        }
        // Text with a `_bin` collation is reported as binary.
        _ => {
            let text = str::from_utf8(bytes()?).ok().filter(|text| !text.contains('\0'));
            let start = &bytes()?[..bytes()?.len().min(LARGEST_RESULT)];
            Json::String(text.map_or_else(|| hex::encode(start), |text| shortened(text, LARGEST_RESULT + 1)))
        }
    })
}

/// The protocol gives a length, and then the fields up to the last that is not zero.
fn moment(bytes: &[u8]) -> String {
    let [_, low, high, month, day, hour, minute, second, fraction @ ..] =
        std::array::from_fn::<_, 12, _>(|at| bytes.get(at).copied().unwrap_or(0));
    let (year, microseconds) = (u16::from_le_bytes([low, high]), u32::from_le_bytes(fraction));
    let fraction = if microseconds == 0 { String::new() } else { format!(".{microseconds:06}") };
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}")
}
