//! The values in a case file.

/// What a value may depend on.
#[derive(Clone, Copy)]
pub struct Scope {
    pub lane: u32,
    pub lanes: u32,
    pub wide: bool,
}

/// From the loosest binding to the tightest.
const OPERATORS: &[&[&str]] =
    &[&["|"], &["^"], &["&"], &["==", "!="], &["<=", ">=", "<", ">"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

/// The bits of a value, or `None` for `_`.
pub fn evaluate(text: &str, scope: Scope) -> Option<u64> {
    let text = text.trim();
    let float = |text: &str| text.parse::<f64>().ok().filter(|_| text.parse::<i128>().is_err());
    let bits = match (float(text), text.strip_suffix('h').and_then(float)) {
        _ if text == "_" => return None,
        (Some(value), _) if scope.wide => value.to_bits(),
        (Some(value), _) => (value as f32).to_bits().into(),
        (_, Some(value)) => half::f16::from_f64(value).to_bits().into(),
        _ => {
            let mut parser = Parser { rest: text, scope };
            let value = parser.conditional();
            assert!(parser.rest.is_empty(), "cannot read the value `{text}`");
            value as u64
        }
    };
    Some(if scope.wide { bits } else { bits & 0xffff_ffff })
}

struct Parser<'a> {
    rest: &'a str,
    scope: Scope,
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn conditional(&mut self) -> i128 {
        let condition = self.binary(0);
        if !self.take("?") {
            return condition;
        }
        let if_true = self.conditional();
        assert!(self.take(":"), "`?` has no `:`");
        let if_false = self.conditional();
        if condition != 0 { if_true } else { if_false }
    }

    fn binary(&mut self, level: usize) -> i128 {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut a = self.binary(level + 1);
        while let Some(&operator) = operators.iter().find(|operator| self.take(operator)) {
            let b = self.binary(level + 1);
            a = match operator {
                "|" => a | b,
                "^" => a ^ b,
                "&" => a & b,
                "==" => (a == b).into(),
                "!=" => (a != b).into(),
                "<=" => (a <= b).into(),
                ">=" => (a >= b).into(),
                "<" => (a < b).into(),
                ">" => (a > b).into(),
                "<<" => a << b,
                ">>" => a >> b,
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                _ => a % b,
            };
        }
        a
    }

    fn operand(&mut self) -> i128 {
        if self.take("-") {
            return -self.operand();
        } else if self.take("~") {
            return !self.operand();
        } else if self.take("(") {
            let value = self.conditional();
            assert!(self.take(")"), "`(` has no `)`");
            return value;
        }
        let word = self.rest.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        self.take(word);
        match word {
            "lane" => self.scope.lane.into(),
            "lanes" => self.scope.lanes.into(),
            _ => word.strip_prefix("0x").map_or(word.parse(), |digits| i128::from_str_radix(digits, 16)).expect(word),
        }
    }
}
