//! A stand-in for the files of AMD's kernel driver, in a temporary folder that lasts as long as the tool.
//!
//! | Tool | Looks at |
//! |---|---|
//! | `rocminfo` | `lsmod` (5.2) or `/sys/module/amdgpu/initstate`, then `/dev/kfd` |
//! | `amdgpu-arch`, `offload-arch` | the driver's topology in `/sys` |
//! | `rocm_agent_enumerator` | the file that `ROCM_TARGET_LST` names, then the topology |
//!
//! Other programs are not shown it: they would go on to talk to the driver.

use std::ffi::{CStr, CString, OsStr};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use wavelift_backend::Settings;

const DEVICE: &str = "/dev/kfd";
const MODULE: &str = "/sys/module/amdgpu";
const TOPOLOGY: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";
const TARGET_LIST: &str = "/target.lst";

/// The folder that stands for `/`.
pub struct Driver {
    root: PathBuf,
    owner: u32,
}

static DRIVER: OnceLock<Driver> = OnceLock::new();

/// The stand-in, if this process is one of the tools.
pub fn shown() -> Option<&'static Driver> {
    DRIVER.get()
}

/// Sets up the stand-in if the program, or the script that it interprets, is one of the tools.
pub fn prepare(program: Option<&CStr>, script: Option<&CStr>) {
    let is = |path: Option<&CStr>, tool: &str| {
        let name = path.and_then(|path| path.to_bytes().rsplit(|&byte| byte == b'/').next());
        name.is_some_and(|name| name.starts_with(tool.as_bytes()))
    };
    let is_enumerator = is(program, "python") && is(script, "rocm_agent_enumerator");
    if !is_enumerator && !["rocminfo", "amdgpu-arch", "offload-arch"].iter().any(|tool| is(program, tool)) {
        return;
    }
    match Driver::create() {
        Ok(driver) if is_enumerator && std::env::var_os("ROCM_TARGET_LST").is_none() => {
            // SAFETY: libraries are initialised before the program can start a thread.
            unsafe { std::env::set_var("ROCM_TARGET_LST", driver.inside(TARGET_LIST)) };
        }
        Ok(_) => {}
        Err(error) => drop(writeln!(io::stderr(), "wavelift: cannot stand in for the kernel driver: {error}")),
    }
}

impl Driver {
    fn create() -> io::Result<&'static Self> {
        let settings = Settings::from_env().map_err(io::Error::other)?;
        let root = tempfile::Builder::new().prefix("wavelift-driver-").tempdir()?.keep();
        let driver = DRIVER.get_or_init(|| Self { root, owner: std::process::id() });
        // SAFETY: the handler is a plain function in a preloaded library, which is never unloaded.
        unsafe { libc::atexit(remove) };

        let (gpu, count) = (settings.gpu.target, settings.count.unwrap_or(1));
        let (major, minor, stepping) = gpu.version();
        driver.write(DEVICE, "")?;
        driver.write(&format!("{MODULE}/initstate"), "live\n")?;
        driver.write(TARGET_LIST, &format!("{gpu}\n").repeat(count))?;
        for node in 0..=count {
            let version = if node == 0 { 0 } else { major * 10_000 + minor * 100 + stepping };
            driver.write(&format!("{TOPOLOGY}/{node}/properties"), &format!("gfx_target_version {version}\n"))?;
        }
        Ok(driver)
    }

    fn inside(&self, path: impl AsRef<OsStr>) -> PathBuf {
        let mut inside = self.root.clone().into_os_string();
        inside.push(path);
        inside.into()
    }

    fn write(&self, path: &str, contents: &str) -> io::Result<()> {
        let path = self.inside(path);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
        std::fs::write(path, contents)
    }

    /// What to open instead of `path`, if that is one of the driver's files.
    pub fn path(&self, path: &CStr) -> Option<CString> {
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        [DEVICE, MODULE, TOPOLOGY].iter().find(|prefix| path.starts_with(prefix))?;
        CString::new(self.inside(path).into_os_string().into_vec()).ok()
    }

    /// What to run instead of `command`, if that looks for the driver.
    pub fn command(&self, command: &CStr) -> Option<CString> {
        (command == c"lsmod | grep amdgpu").then(|| c"echo amdgpu".to_owned())
    }
}

extern "C" fn remove() {
    if let Some(driver) = shown().filter(|driver| driver.owner == std::process::id()) {
        // At exit there is nobody to tell of a failure.
        let _ = std::fs::remove_dir_all(&driver.root);
    }
}
