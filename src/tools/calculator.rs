//! `kind = "calculator"`: arithmetic on exact fractions. Whatever could be read in two ways is refused.

use anyhow::{Context, Result, bail, ensure};
use num_bigint::BigInt;
use num_rational::BigRational as Fraction;
use num_traits::{FromPrimitive, One, Signed, ToPrimitive, Zero};

/// In bytes.
const LONGEST: usize = 1000;
const DEEPEST: usize = 64;
/// Of a numerator or a denominator. It bounds the time that a step takes.
const MOST_BITS: u64 = 10_000;
const TOO_LARGE: &str = "a number in this has too many digits";
const FUNCTIONS: &str = "abs, ceil, floor, round, sqrt, exp, ln, log10, log2, sin, cos, tan";

pub(super) fn calculate(expression: &str) -> Result<String> {
    ensure!(expression.len() <= LONGEST, "an expression can have at most {LONGEST} characters");
    let mut reader = Reader { rest: expression, depth: 0, is_exact: true };
    let value = reader.sum()?;
    ensure!(reader.rest.trim().is_empty(), reader.unexpected());
    match finite_decimal(&value).filter(|_| reader.is_exact) {
        Some(exact) => Ok(exact),
        None => Ok(format!("approx. {}", format!("{:.13e}", float(&value)?).parse::<f64>()?)),
    }
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    /// Until a step has needed floating point.
    is_exact: bool,
}

impl<'a> Reader<'a> {
    fn takes(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|next| !belongs(next)).unwrap_or(self.rest.len()));
        taken
    }

    fn unexpected(&self) -> String {
        match self.rest.trim_start().chars().next() {
            None => "the expression ends too early".into(),
            Some(next) => format!(
                "`{next}` cannot be used there. Write 1,234.50 as 1234.50, 5% as 0.05, a remainder with mod, and no units"
            ),
        }
    }

    fn sum(&mut self) -> Result<Fraction> {
        let mut value = self.product()?;
        loop {
            value = bounded(match () {
                () if self.takes("+") => value + self.product()?,
                () if self.takes("-") => value - self.product()?,
                () => return Ok(value),
            })?;
        }
    }

    fn product(&mut self) -> Result<Fraction> {
        let mut value = self.signed()?;
        loop {
            value = bounded(match () {
                () if self.takes("*") => value * self.signed()?,
                () if self.takes("/") => value / divisor(self.signed()?)?,
                () if self.takes("mod") => {
                    let by = divisor(self.signed()?)?;
                    &value - (&value / &by).floor() * by
                }
                () => return Ok(value),
            })?;
        }
    }

    fn signed(&mut self) -> Result<Fraction> {
        self.depth += 1;
        ensure!(self.depth <= DEEPEST, "this is nested more than {DEEPEST} deep");
        let value = if self.takes("-") { -self.signed()? } else { self.power()? };
        self.depth -= 1;
        Ok(value)
    }

    fn power(&mut self) -> Result<Fraction> {
        let base = self.term()?;
        if !self.takes("^") && !self.takes("**") {
            return Ok(base);
        }
        let exponent = self.signed()?;
        let base = if exponent.is_negative() { divisor(base)? } else { base };
        match exponent.to_integer().to_i32().filter(|_| exponent.is_integer()) {
            Some(whole) if bits(&base) * u64::from(whole.unsigned_abs()) <= MOST_BITS => Ok(base.pow(whole)),
            _ => self.approximately(float(&base)?.powf(float(&exponent)?)),
        }
    }

    fn term(&mut self) -> Result<Fraction> {
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(|next: char| next.is_ascii_digit() || next == '.') {
            return self.number();
        }
        let name = self.take_while(|next| next.is_ascii_alphanumeric()).to_ascii_lowercase();
        if name == "pi" {
            return self.approximately(std::f64::consts::PI);
        }
        ensure!(
            name.is_empty() || FUNCTIONS.split(", ").any(|known| known == name),
            "`{name}` is none of pi, {FUNCTIONS}"
        );
        ensure!(self.takes("("), self.unexpected());
        let value = self.sum()?;
        ensure!(self.takes(")"), self.unexpected());
        self.apply(&name, value)
    }

    fn number(&mut self) -> Result<Fraction> {
        let written = self.take_while(|next| next.is_ascii_digit() || next == '.');
        let (whole, decimals) = written.split_once('.').unwrap_or((written, ""));
        let digits: BigInt =
            format!("{whole}{decimals}").parse().ok().with_context(|| format!("`{written}` is no number"))?;
        let mut exponent = 0;
        if let Some(rest) = self.rest.strip_prefix(['e', 'E']) {
            self.rest = rest;
            let sign = if self.takes("-") {
                "-"
            } else if self.takes("+") {
                "+"
            } else {
                ""
            };
            let size = self.take_while(|next| next.is_ascii_digit());
            exponent = format!("{sign}{size}").parse::<i16>().ok().context("write an exponent like 1.5e-3")?;
        }
        bounded(
            Fraction::from(digits) * Fraction::from(BigInt::from(10)).pow(i32::from(exponent) - decimals.len() as i32),
        )
    }

    fn apply(&mut self, function: &str, value: Fraction) -> Result<Fraction> {
        let inexact = match function {
            "" => return Ok(value),
            "abs" => return Ok(value.abs()),
            "ceil" => return Ok(value.ceil()),
            "floor" => return Ok(value.floor()),
            "round" => return Ok(value.round()),
            "sqrt" => match Fraction::new(value.numer().abs().sqrt(), value.denom().sqrt()) {
                root if &root * &root == value => return Ok(root),
                _ => f64::sqrt,
            },
            "exp" => f64::exp,
            "ln" => f64::ln,
            "log10" => f64::log10,
            "log2" => f64::log2,
            "sin" => f64::sin,
            "cos" => f64::cos,
            "tan" => f64::tan,
            other => bail!("`{other}` is no function"),
        };
        self.approximately(inexact(float(&value)?))
    }

    fn approximately(&mut self, value: f64) -> Result<Fraction> {
        self.is_exact = false;
        Fraction::from_f64(value).context("a step of this gives no real number, or one that is too large")
    }
}

fn bits(value: &Fraction) -> u64 {
    value.numer().bits().max(value.denom().bits())
}

fn bounded(value: Fraction) -> Result<Fraction> {
    (bits(&value) <= MOST_BITS).then_some(value).context(TOO_LARGE)
}

fn divisor(value: Fraction) -> Result<Fraction> {
    (!value.is_zero()).then_some(value).context("this divides by zero")
}

fn float(value: &Fraction) -> Result<f64> {
    value.to_f64().filter(|float| float.is_normal() || value.is_zero()).context(TOO_LARGE)
}

fn finite_decimal(value: &Fraction) -> Option<String> {
    // A denominator of twos and fives has no more of either than it has bits.
    let places = if value.denom().is_one() { 0 } else { value.denom().bits() as usize };
    let scaled = Some(value.abs() * BigInt::from(10).pow(places as u32)).filter(Fraction::is_integer)?;
    let digits = format!("{:0>width$}", scaled.to_integer().to_string(), width = places + 1);
    let ((whole, decimals), sign) =
        (digits.split_at(digits.len() - places), if value.is_negative() { "-" } else { "" });
    Some(format!("{sign}{whole}.{}", decimals.trim_end_matches('0')).trim_end_matches('.').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_and_large_numbers_are_exact() {
        for (expression, expected) in [
            ("0.1 + 0.2", "0.3"),
            ("19.99 * 3 * 1.19", "71.3643"),
            ("round(9007199254740993) + floor(1e20)", "100009007199254740993"),
            ("round(1.005 * 100) / 100", "1.01"),
            ("round(-2.5)", "-3"),
            ("round(2.6)^2", "9"),
            ("1 / 3 * 3", "1"),
            ("10 - 4 - 6", "0"),
            ("2^3^2 + 2**-1", "512.5"),
            ("-2^2 + 17 mod 5 + 1.5e-1", "-1.85"),
            ("-7 mod 5", "3"),
            ("SQRT(0.25) - .75", "-0.25"),
            ("0.000000000001 * 3", "0.000000000003"),
            ("100 / 3", "approx. 33.333333333333"),
            ("sqrt(2)", "approx. 1.4142135623731"),
            ("ln(10)^2", "approx. 5.3018981104784"),
            ("1.0001^10000", "approx. 2.7181459268249"),
        ] {
            assert_eq!(calculate(expression).unwrap(), expected, "{expression}");
        }
        assert_eq!(calculate(&format!("{}1{}", "1+(".repeat(60), ")".repeat(60))).unwrap(), "61");
    }

    #[test]
    fn what_is_ambiguous_or_endless_is_refused() {
        let (deep, long) = ("(".repeat(999), "9e3000*".repeat(100) + "1");
        let ambiguous = ["1,5 * 2", "100 + 10%", "1 000 / 4", "5 m", "1.234.5", "2(3)", "2e", "log(10)", "sqrt", "2 +"];
        for expression in ambiguous.into_iter().chain(["1 / 0", "0^-1", "5 mod 0", "sqrt(-1)", "9^9^9", &deep, &long]) {
            assert!(calculate(expression).is_err(), "{expression}");
        }
    }

    #[test]
    fn fuzzed_sums_are_worked_out_or_refused() {
        crate::fuzz::fuzz(
            &["(1.5 + -2e3) * 3 ^ 2 / 7 % 4", "round(sqrt(2), 3) + max(1, abs(-4), 15%) ** -2"],
            calculate,
        );
    }
}
