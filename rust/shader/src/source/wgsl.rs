//! WGSL to SPIR-V, through naga.

use std::error::Error;

use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage, SourceLocation};

use super::comments::hints_note;
use super::{Language, Version, overrides, with_notes};
use crate::lines::MAIN_FILE;

/// naga counts the lines from the start for each instruction, so longer sources get no line numbers.
const MAX_NUMBERED_BYTES: usize = 32 << 10;

/// A source that has been read and checked.
pub struct Parsed<'a> {
    pub text: &'a str,
    path: &'a str,
    pub module: Module,
    pub info: ModuleInfo,
}

impl<'a> Parsed<'a> {
    pub fn new(text: &'a str, path: &'a str) -> Result<Self, String> {
        let at = |location: Option<SourceLocation>, message: String| match location {
            Some(location) => format!("{path}:{}: {message}", location.line_number),
            None => format!("{path}: {message}"),
        };
        let completed = with_standard_subgroups(text);
        let module = naga::front::wgsl::parse_str(&completed)
            .map_err(|error| at(error.location(&completed), error.message().into()))?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all())
            .validate(&module)
            .map_err(|error| {
                let innermost = error
                    .spans()
                    .last()
                    .map(|(span, _)| span.location(&completed));
                at(innermost, with_causes(error.as_inner()))
            })?;
        Ok(Self {
            text,
            path,
            module,
            info,
        })
    }

    /// One entry point, with these values for some of its overrides.
    pub fn spirv(&self, entry: &str, values: PipelineConstants) -> Result<Vec<u8>, String> {
        let (text, path) = (self.text, self.path);
        let at_file = |message| format!("{path}: {message}");
        let (module, info) = overrides::apply(self, entry, values).map_err(at_file)?;
        let spirv = write(module.clone(), &info, entry, text).map_err(at_file)?;
        with_notes(
            overrides::declare(spirv, self, entry, &module),
            |interface| hints_note((text, Language::Wgsl), interface, |_| Some((path, text))),
        )
    }
}

/// naga has subgroup operations, but refuses the directive that the standard asks for and lacks
/// `subgroupElect`. The text keeps every other word in its place.
fn with_standard_subgroups(text: &str) -> String {
    let words: Vec<_> = super::tokens::tokens(text)
        .map(|token| token.text)
        .collect();
    let mut completed = text.to_owned();
    for statement in words.split_inclusive(|word| *word == ";") {
        let ["enable", .., end] = statement else {
            continue;
        };
        let Some(at) = statement.iter().position(|word| *word == "subgroups") else {
            continue;
        };
        let blanked = match &statement[at - 1..] {
            ["enable", _, ";"] | ["enable", _, ",", ";"] => statement,
            [_, _, ",", ..] => &statement[at..at + 2],
            _ if *end == ";" => &statement[at - 1..=at],
            _ => &[],
        };
        for word in blanked {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            completed.replace_range(start..start + word.len(), &" ".repeat(word.len()));
        }
    }
    if words.contains(&"subgroupElect")
        && !words.windows(2).any(|pair| pair == ["fn", "subgroupElect"])
    {
        completed += "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";
    }
    completed
}

/// A lone entry point is the default version. Several are versions under their own names, and
/// `main` is then the default too.
pub fn compile(text: &str, path: &str) -> Result<Vec<Version>, String> {
    let parsed = Parsed::new(text, path)?;
    let entries = parsed.module.entry_points.iter();
    let entries: Vec<_> = entries
        .filter(|e| e.stage == ShaderStage::Compute)
        .collect();
    if entries.is_empty() {
        return Err(format!("{path}: there is no @compute entry point"));
    }
    let mut versions = Vec::new();
    for entry in &entries {
        let spirv = parsed.spirv(&entry.name, PipelineConstants::default())?;
        let names = [
            (entries.len() == 1 || entry.name == "main").then(String::new),
            (entries.len() > 1).then(|| entry.name.clone()),
        ];
        versions.extend(names.into_iter().flatten().map(|name| Version {
            name,
            spirv: spirv.clone(),
        }));
    }
    Ok(versions)
}

fn write(
    mut module: Module,
    info: &ModuleInfo,
    entry: &str,
    text: &str,
) -> Result<Vec<u8>, String> {
    // The engine starts every shader at `main`.
    for point in &mut module.entry_points {
        point.name = if point.name == entry { "main" } else { "" }.into();
    }
    let completed = with_standard_subgroups(text);
    let mut options = spv::Options {
        lang_version: (1, 3),
        // It keeps the names, by which ports and parameters are found.
        flags: spv::WriterFlags::DEBUG,
        // WGSL promises that an index out of range does no harm, and its authors rely on that.
        bounds_check_policies: BoundsCheckPolicies {
            index: BoundsCheckPolicy::Restrict,
            buffer: BoundsCheckPolicy::ReadZeroSkipWrite,
            image_load: BoundsCheckPolicy::ReadZeroSkipWrite,
            binding_array: BoundsCheckPolicy::Unchecked,
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
        force_loop_bounding: false,
        capabilities: Some(capabilities().collect()),
        debug_info: (text.len() <= MAX_NUMBERED_BYTES).then_some(spv::DebugInfo {
            source_code: &completed,
            file_name: MAIN_FILE,
            language: spv::SourceLanguage::WGSL,
        }),
        ..Default::default()
    };
    let pipeline = spv::PipelineOptions {
        shader_stage: ShaderStage::Compute,
        entry_point: "main".into(),
    };
    let mut words = spv::write_vec(&module, info, &options, Some(&pipeline));
    if let Err(spv::Error::FeatureNotImplemented(_)) = words {
        // naga cannot skip an atomic that is out of range. WGSL also allows clamping the index.
        options.bounds_check_policies.buffer = BoundsCheckPolicy::Restrict;
        words = spv::write_vec(&module, info, &options, Some(&pipeline));
    }
    let words = words.map_err(|error| with_causes(&error))?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// All but those that naga only uses for a short cut in WGSL's packing built-ins. The CPU backend
/// and many devices lack them.
fn capabilities() -> impl Iterator<Item = spv::Capability> {
    use spv::Capability::{DotProduct, DotProductInput4x8BitPacked, Int8};
    let all = (0..=u16::MAX.into()).filter_map(spv::Capability::from_u32);
    all.filter(|one| ![Int8, DotProduct, DotProductInput4x8BitPacked].contains(one))
}

pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    causes.join(": ")
}
