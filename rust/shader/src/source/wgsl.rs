//! WGSL to SPIR-V, through naga.

use std::error::Error;

use naga::back::{pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage, SourceLocation};

use super::Version;

/// A lone entry point is the default version. Several are versions under their own names, and
/// `main` is then the default too.
pub fn compile(text: &str, path: &str) -> Result<Vec<Version>, String> {
    let at = |location: Option<SourceLocation>, message: String| match location {
        Some(location) => format!("{path}:{}: {message}", location.line_number),
        None => format!("{path}: {message}"),
    };
    let module = naga::front::wgsl::parse_str(text)
        .map_err(|error| at(error.location(text), error.message().into()))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(&module)
        .map_err(|error| {
            let innermost = error.spans().last().map(|(span, _)| span.location(text));
            at(innermost, with_causes(error.as_inner()))
        })?;
    let entries = module.entry_points.iter();
    let entries: Vec<_> = entries
        .filter(|e| e.stage == ShaderStage::Compute)
        .collect();
    if entries.is_empty() {
        return Err(at(None, "there is no @compute entry point".into()));
    }
    let mut versions = Vec::new();
    for entry in &entries {
        let spirv = write(&module, &info, &entry.name).map_err(|message| at(None, message))?;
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

fn write(module: &Module, info: &ModuleInfo, entry: &str) -> Result<Vec<u8>, String> {
    let entry = (ShaderStage::Compute, entry);
    let (module, info) =
        pipeline_constants::process_overrides(module, info, Some(entry), &Default::default())
            .map_err(|error| format!("{}; each override needs a default", with_causes(&error)))?;
    let mut module = module.into_owned();
    // The engine starts every shader at `main`.
    for point in &mut module.entry_points {
        point.name = if point.name == entry.1 { "main" } else { "" }.into();
    }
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
        ..Default::default()
    };
    let pipeline = spv::PipelineOptions {
        shader_stage: ShaderStage::Compute,
        entry_point: "main".into(),
    };
    let mut words = spv::write_vec(&module, &info, &options, Some(&pipeline));
    if let Err(spv::Error::FeatureNotImplemented(_)) = words {
        // naga cannot skip an atomic that is out of range. WGSL also allows clamping the index.
        options.bounds_check_policies.buffer = BoundsCheckPolicy::Restrict;
        words = spv::write_vec(&module, &info, &options, Some(&pipeline));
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

fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    causes.join(": ")
}
