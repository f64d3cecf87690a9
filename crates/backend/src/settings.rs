//! The `WAVELIFT_*` environment variables.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use wavelift_isa::{Target, TargetId};

/// The most GPU agents that a process can have.
pub const MAX_DEVICES: usize = 64;
const MAX_THREADS: usize = 4096;

/// What runs the kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// The CPU: interpreted at first, then compiled.
    #[default]
    Cpu,
    /// The CPU, never compiled.
    Interpreter,
    /// NVIDIA GPUs.
    Nvidia,
}

/// When a kernel is compiled for the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiering {
    /// Once its work justifies that.
    #[default]
    Lazy,
    /// Before its first launch, which fails if compiling does.
    Eager,
}

/// Everything that the user can configure.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `WAVELIFT_GPU`: the GPU to stand in for, with any target features.
    pub gpu: TargetId,
    /// Whether `WAVELIFT_GPU` was unset, so that a better choice may take the place of `gpu`.
    pub gpu_is_default: bool,
    /// `WAVELIFT_COUNT`: how many GPUs. Without it the CPU shows one, and NVIDIA shows each real GPU.
    pub count: Option<usize>,
    /// `WAVELIFT_THREADS`: how many threads run workgroups. The default is every core that the process may use.
    pub threads: usize,
    /// `WAVELIFT_ON`.
    pub on: Engine,
    /// `WAVELIFT_MEMORY`: bytes of memory for each GPU. Without it the back end chooses.
    pub memory: Option<u64>,
    /// `WAVELIFT_PADDING`: bytes that are added to each allocation of a GPU's memory.
    pub padding: u64,
    /// `WAVELIFT_TIERING`.
    pub tiering: Tiering,
    /// `WAVELIFT_CACHE_DIR`, else `wavelift` under `XDG_CACHE_HOME` or `~/.cache`. `None` if there is no home.
    pub cache_dir: Option<PathBuf>,
    /// `WAVELIFT_CACHE_SIZE`: the cache's cap in bytes.
    pub cache_size: u64,
}

/// A variable whose value makes no sense.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{variable}={value:?}: {problem}")]
pub struct SettingsError {
    /// The variable's name.
    pub variable: &'static str,
    /// Its value.
    pub value: String,
    /// What was expected.
    pub problem: String,
}

impl Settings {
    /// Reads the process's environment.
    pub fn from_env() -> Result<Self, SettingsError> {
        Self::from_lookup(|name| std::env::var_os(name))
    }

    /// Reads variables through `lookup`. An empty value counts as unset.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self, SettingsError> {
        let variables = Variables(&lookup);
        let gpu = |text: &str| text.parse::<TargetId>().map_err(|error| error.to_string());
        let user_cache = || variables.path("XDG_CACHE_HOME").or_else(|| Some(variables.path("HOME")?.join(".cache")));
        Ok(Self {
            gpu: variables.parse("WAVELIFT_GPU", gpu)?.unwrap_or(Target::GFX90A.into()),
            gpu_is_default: variables.path("WAVELIFT_GPU").is_none(),
            count: variables.parse("WAVELIFT_COUNT", |text| parse_count(text, MAX_DEVICES))?,
            threads: variables
                .parse("WAVELIFT_THREADS", |text| parse_count(text, MAX_THREADS))?
                .unwrap_or_else(crate::core_count),
            on: variables.parse("WAVELIFT_ON", str::parse)?.unwrap_or_default(),
            memory: variables.parse("WAVELIFT_MEMORY", parse_size)?,
            padding: variables.parse("WAVELIFT_PADDING", parse_size)?.unwrap_or(0),
            tiering: variables.parse("WAVELIFT_TIERING", str::parse)?.unwrap_or_default(),
            cache_dir: variables.path("WAVELIFT_CACHE_DIR").or_else(|| Some(user_cache()?.join("wavelift"))),
            cache_size: variables.parse("WAVELIFT_CACHE_SIZE", parse_size)?.unwrap_or(1 << 30),
        })
    }
}

impl Default for Settings {
    /// The settings of an empty environment, which has no disk cache.
    fn default() -> Self {
        Self::from_lookup(|_| None).expect("nothing to reject")
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.0(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    fn parse<T>(
        &self,
        variable: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, SettingsError> {
        let Some(value) = self.path(variable) else { return Ok(None) };
        let value = value.to_string_lossy().into_owned();
        parse(&value).map(Some).map_err(|problem| SettingsError { variable, value, problem })
    }
}

fn parse_count(text: &str, most: usize) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {most}"))
}

/// Parses a whole number of bytes such as `4096`, `512M` or `16GiB`. The suffixes K, M, G and T are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let size = shift.and_then(|shift| digits.parse::<u64>().ok()?.checked_mul(1 << shift));
    size.ok_or_else(|| "expected a size such as 512M or 16G".to_owned())
}

impl FromStr for Engine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "cpu" => Ok(Self::Cpu),
            "interpreter" => Ok(Self::Interpreter),
            "nvidia" => Ok(Self::Nvidia),
            _ => Err("expected cpu, interpreter or nvidia".to_owned()),
        }
    }
}

impl FromStr for Tiering {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "lazy" => Ok(Self::Lazy),
            "eager" => Ok(Self::Eager),
            _ => Err("expected lazy or eager".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variable: &str, value: &str) -> Result<Settings, SettingsError> {
        Settings::from_lookup(|name| (name == variable).then(|| value.into()))
    }

    #[test]
    fn sizes_take_binary_suffixes() {
        assert_eq!(parse_size("4096"), Ok(4096));
        assert_eq!(parse_size("512M"), Ok(536_870_912));
        assert_eq!(parse_size("16 GiB"), Ok(17_179_869_184));
        for bad in ["", "G", "-1", "1.5G", "1X", "99999999999T"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_bad_value_names_its_variable() {
        for (variable, value) in [("WAVELIFT_COUNT", "0"), ("WAVELIFT_ON", "gpu"), ("WAVELIFT_GPU", "sm_90")] {
            assert_eq!(with(variable, value).unwrap_err().variable, variable);
        }
    }

    #[test]
    fn the_cache_follows_the_home_directory() {
        assert_eq!(with("HOME", "/home/a").unwrap().cache_dir, Some("/home/a/.cache/wavelift".into()));
        assert_eq!(with("WAVELIFT_CACHE_DIR", "").unwrap().cache_dir, None);
    }
}
