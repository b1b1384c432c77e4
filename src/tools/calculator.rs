//! `kind = "calculator"`: arithmetic on exact fractions.

use std::time::{Duration, Instant};

/// In bytes. The library recurses, so this also bounds its stack.
const LONGEST: usize = 1000;
const STACK: usize = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The library also knows units, variables and functions that call themselves, and would read `5 m` as metres.
const WORDS: [&str; 15] =
    ["abs", "ceil", "floor", "round", "mod", "sqrt", "cbrt", "exp", "ln", "log10", "log2", "sin", "cos", "tan", "pi"];

struct Deadline(Instant);

impl fend_core::Interrupt for Deadline {
    fn should_interrupt(&self) -> bool {
        Instant::now() > self.0
    }
}

pub(super) async fn calculate(expression: String, timeout: Duration) -> Result<String, String> {
    check(&expression)?;
    let (deadline, (sender, result)) =
        (Deadline(Instant::now() + timeout.min(TIME_LIMIT)), tokio::sync::oneshot::channel());
    let work = move || sender.send(evaluate(&expression, &deadline));
    std::thread::Builder::new().stack_size(STACK).spawn(work).map_err(|error| error.to_string())?;
    result.await.map_err(|_| "this cannot be calculated")?
}

fn evaluate(expression: &str, deadline: &Deadline) -> Result<String, String> {
    match fend_core::evaluate_with_interrupt(expression, &mut fend_core::Context::new(), deadline) {
        Ok(result) if result.get_main_result().trim_start_matches("approx. ").parse::<f64>().is_ok() => {
            Ok(result.get_main_result().into())
        }
        Ok(_) => Err("this gives no real number".into()),
        Err(_) if Instant::now() > deadline.0 => Err("this takes too long to calculate".into()),
        Err(cause) => Err(cause),
    }
}

/// Refuses what the library would read in another way than it was meant.
fn check(expression: &str) -> Result<(), String> {
    if expression.len() > LONGEST {
        return Err(format!("an expression can have at most {LONGEST} characters"));
    }
    if let Some(other) = expression.chars().find(|&c| !c.is_ascii_alphanumeric() && !" .+-*/^()!".contains(c)) {
        return Err(format!(
            "`{other}` cannot be used. Write 1,234.50 as 1234.50, 5% as 0.05, and a remainder with mod"
        ));
    }
    let is_number =
        |term: &str| term.trim_end_matches(['e', 'E']).parse::<f64>().is_ok() && !term.starts_with(char::is_alphabetic);
    for run in expression.split(|c| "+-*/^()!".contains(c)) {
        let terms = Vec::from_iter(run.split_whitespace());
        if let Some(unknown) = terms.iter().find(|term| !is_number(term) && !WORDS.contains(term)) {
            return Err(format!("`{unknown}` is no number, and none of {}", WORDS.join(", ")));
        }
        if let Some([first, second]) = terms.array_windows().find(|pair| pair.iter().all(|term| is_number(term))) {
            return Err(format!("there is no operator between {first} and {second}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn result(expression: &str) -> String {
        calculate(expression.into(), TIME_LIMIT).await.unwrap_or_else(|cause| format!("refused: {cause}"))
    }

    #[tokio::test]
    async fn decimals_and_large_numbers_are_exact() {
        for (expression, expected) in [
            ("0.1 + 0.2", "0.3"),
            ("19.99 * 3 * 1.19", "71.3643"),
            ("9007199254740993 + 1", "9007199254740994"),
            ("round(1.005 * 100) / 100", "1.01"),
            ("1 / 3 * 3", "1"),
            ("1 / 3", "approx. 0.3333333333"),
            ("-2^2 + 17 mod 5 + 1.5e-1", "-1.85"),
            ("sqrt(16) * 3!", "24"),
            ("0.000000000001 * 3", "0.000000000003"),
        ] {
            assert_eq!(result(expression).await, expected, "{expression}");
        }
        assert_eq!(result(&format!("{}1{}", "(".repeat(499), ")".repeat(499))).await, "1");
        assert_eq!(result(&format!("{}1", "-".repeat(998))).await, "1");
    }

    #[tokio::test]
    async fn what_is_ambiguous_or_endless_is_refused() {
        for expression in
            ["1,5 * 2", "100 + 10%", "1 000 / 4", "5 m", "(x: x x)(x: x x)", "1 / 0", "sqrt", "sqrt(-1)", "inf", "2 +"]
        {
            assert!(result(expression).await.starts_with("refused"), "{expression}");
        }
        let endless = calculate("9^9^9".into(), Duration::from_millis(20)).await;
        assert_eq!(endless.unwrap_err(), "this takes too long to calculate");
    }
}
