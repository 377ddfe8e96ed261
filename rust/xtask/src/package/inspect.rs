//! Checking that a library will load on a machine that has nothing but its system.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::read::elf::{Dyn, ElfFile64};
use object::read::macho::{FatArch, MachOFatFile32};
use object::{Architecture, File, Object, elf};

use super::platform::{GLIBC, Platform};

pub const ENTRY_SYMBOL: &str = "gdext_rust_init";
/// For each architecture.
const MOST_BYTES: usize = 20_000_000;

/// What the loader sees of one architecture's code.
#[derive(Clone)]
struct Facts {
    architecture: Architecture,
    bytes: usize,
    has_entry: bool,
    needs: BTreeSet<String>,
    /// The newest version of a glibc symbol that it uses.
    glibc: Option<String>,
}

/// Checks a platform's library, and prints what it needs.
pub fn check(platform: &Platform, library: &Path) -> Result<()> {
    let check = || {
        let bytes = fs::read(library)?;
        let parts = match MachOFatFile32::parse(&*bytes) {
            Ok(universal) => (universal.arches().iter())
                .map(|part| Facts::read(part.data(&*bytes)?))
                .collect::<Result<_>>()?,
            Err(_) => vec![Facts::read(&bytes)?],
        };
        for part in &parts {
            println!("{}: {}", platform.name, part.summary());
        }
        judge(platform, &parts)
    };
    check().with_context(|| format!("{} cannot be shipped", library.display()))
}

fn judge(platform: &Platform, parts: &[Facts]) -> Result<()> {
    for target in platform.targets {
        let architecture = match target.starts_with("aarch64") {
            true => Architecture::Aarch64,
            false => Architecture::X86_64,
        };
        let part = parts.iter().find(|part| part.architecture == architecture);
        let part = part.with_context(|| format!("it has no code for {architecture:?}"))?;
        ensure!(part.has_entry, "it does not export {ENTRY_SYMBOL}");
        ensure!(part.bytes < MOST_BYTES, "it is over {MOST_BYTES} bytes");
        for name in &part.needs {
            let starts = |start| name.starts_with(start);
            let is_system = platform.system_libraries.iter().any(starts);
            ensure!(is_system, "it needs {name}, which a player may not have");
        }
        if let Some(glibc) = &part.glibc {
            let is_old = numbers(glibc) <= numbers(GLIBC);
            ensure!(is_old, "it needs glibc {glibc}, which is after {GLIBC}");
        }
    }
    Ok(())
}

fn numbers(version: &str) -> Vec<u32> {
    let number = |part: &str| part.parse().unwrap_or(u32::MAX);
    version.split('.').map(number).collect()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).to_lowercase()
}

impl Facts {
    fn read(bytes: &[u8]) -> Result<Self> {
        let file = File::parse(bytes)?;
        // Mach-O puts an underscore before every name.
        let is_entry = |name: &[u8]| text(name).trim_start_matches('_') == ENTRY_SYMBOL;
        let mut facts = Self {
            architecture: file.architecture(),
            bytes: bytes.len(),
            has_entry: file.exports()?.iter().any(|each| is_entry(each.name())),
            needs: BTreeSet::new(),
            glibc: None,
        };
        if let File::Elf64(file) = &file {
            facts.read_needs(file)?;
        } else {
            let imports = file.imports()?;
            let libraries = imports.iter().map(|import| text(import.library()));
            facts.needs = libraries.filter(|name| !name.is_empty()).collect();
        }
        Ok(facts)
    }

    /// ELF lists libraries and versions apart from the symbols.
    fn read_needs(&mut self, file: &ElfFile64) -> Result<()> {
        let (endian, data, sections) = (file.endian(), file.data(), file.elf_section_table());
        let (entries, names) = (sections.dynamic(endian, data)?).context("it is not dynamic")?;
        let names = sections.strings(endian, data, names)?;
        for entry in entries {
            if entry.tag32(endian) == Some(elf::DT_NEEDED) {
                self.needs.insert(text(entry.string(endian, names)?));
            }
        }
        let mut versions = Vec::new();
        let libraries = sections.gnu_verneed(endian, data)?;
        for library in libraries.into_iter().flat_map(|(libraries, _)| libraries) {
            for version in library?.1 {
                let name = text(version?.name(endian, names)?);
                versions.extend(name.strip_prefix("glibc_").map(str::to_owned));
            }
        }
        self.glibc = versions.into_iter().max_by_key(|version| numbers(version));
        Ok(())
    }

    fn summary(&self) -> String {
        let megabytes = self.bytes as f64 / 1e6;
        let glibc = (self.glibc.as_ref()).map_or(String::new(), |v| format!("glibc {v}, "));
        let needs = Vec::from_iter(self.needs.iter().cloned()).join(" ");
        format!("{megabytes:.1} MB, {glibc}needs {needs}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(change: fn(&mut Facts)) -> String {
        let mut facts = Facts {
            architecture: Architecture::X86_64,
            bytes: MOST_BYTES - 1,
            has_entry: true,
            needs: ["libc.so.6".to_owned()].into(),
            glibc: Some("2.3.4".into()),
        };
        change(&mut facts);
        let result = judge(Platform::named("linux.x86_64").unwrap(), &[facts]);
        result.map_or_else(|error| error.to_string(), |()| "fit".into())
    }

    #[test]
    fn each_fault_is_refused() {
        assert_eq!(verdict(|_| ()), "fit");
        assert!(verdict(|it| it.architecture = Architecture::Aarch64).contains("no code"));
        assert!(verdict(|it| it.bytes += 1).contains("bytes"));
        assert!(verdict(|it| it.has_entry = false).contains(ENTRY_SYMBOL));
        assert!(verdict(|it| it.needs = ["libstdc++.so.6".into()].into()).contains("libstdc++"));
        assert!(verdict(|it| it.glibc = Some("2.18".into())).contains("2.18"));
    }

    #[test]
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    fn an_ordinary_program_shows_its_needs_and_no_entry() {
        let facts = Facts::read(&fs::read(std::env::current_exe().unwrap()).unwrap()).unwrap();
        assert!(!facts.has_entry);
        assert!(facts.needs.contains("libc.so.6"));
        assert!(numbers(&facts.glibc.unwrap()) >= numbers("2.14"));
    }
}
