//! Where things are, in the checkout and in the user's cache.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

pub struct Workspace {
    pub root: PathBuf,
    pub target: PathBuf,
}

impl Workspace {
    pub fn locate() -> Result<Self> {
        // Read at run time: a compiled-in path is wrong once the checkout has moved.
        let manifest = env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
        let grandparent = |path: &Path| {
            let folder = path.ancestors().nth(2).map(Path::to_owned);
            folder.with_context(|| format!("{} is not inside a workspace", path.display()))
        };
        Ok(Self {
            root: grandparent(Path::new(&manifest))?,
            target: grandparent(&env::current_exe()?)?,
        })
    }

    pub fn tests(&self) -> PathBuf {
        self.root.join("tests")
    }

    pub fn demos(&self) -> PathBuf {
        self.root.join("godot_project")
    }

    /// Where the whole output of a process is kept.
    pub fn log(&self, name: &str) -> PathBuf {
        let file = format!("{}.log", name.replace('/', "-"));
        self.target.join("logs").join(file)
    }

    pub fn cargo(&self) -> Command {
        self.tool(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
    }

    /// A program that runs at the root of the checkout, and may start cargo.
    pub fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let mut tool = Command::new(program);
        tool.current_dir(&self.root);
        // These describe xtask. A build script that watches one would rerun whenever the
        // developer switches between `cargo xtask` and plain `cargo`.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                tool.env_remove(&name);
            }
        }
        tool
    }
}

/// A folder of the user's cache, shared by every checkout.
pub fn cache(name: &str) -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("set XDG_CACHE_HOME: there is no home folder to keep tools in")?;
    Ok(base.join("compute-nodes").join(name))
}

/// Has `fill` fill a cache folder unless it already holds `contents`. An interrupted attempt
/// starts afresh, and a concurrent one is waited for.
pub fn fill_once(folder: &Path, contents: &str, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = File::create(folder.with_added_extension("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another process to fill {}", folder.display());
            lock.lock()?;
        }
        other => other?,
    }
    let marker = folder.join("ready");
    if fs::read_to_string(&marker).is_ok_and(|found| found == contents) {
        return Ok(());
    }
    make_empty(folder)?;
    fill()?;
    Ok(fs::write(marker, contents)?)
}

pub fn make_empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// Every file under `folder` that is not hidden, sorted. A missing folder has none.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if !folder.is_dir() {
        return Ok(found);
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        }
        if entry.file_type()?.is_dir() {
            found.extend(files(&entry.path())?);
        } else {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

pub fn extension(path: &Path) -> &str {
    path.extension().and_then(|end| end.to_str()).unwrap_or("")
}

/// `path` from `base`, with the slashes that `res://` paths use.
pub fn relative(path: &Path, base: &Path) -> String {
    let path = path.strip_prefix(base).unwrap_or(path);
    path.to_string_lossy().replace('\\', "/")
}
