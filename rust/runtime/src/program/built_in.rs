//! The add-on's own kernels. What planning needs to know of each is stated here, so that only the
//! compile thread reads their source.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use compute_nodes_shader::{GlslOptions, Include, compile_glsl};
use parking_lot::Mutex;

use crate::{Bytecode, Code, Fault, Shader, Specialization};

#[derive(Debug)]
pub struct BuiltIn {
    /// Its path in `shaders`.
    pub name: &'static str,
    pub(crate) source: &'static str,
    /// The ports that it may store to, by index.
    pub stores: &'static [usize],
}

macro_rules! built_in {
    ($name:literal $(, stores $stores:expr)?) => {
        BuiltIn {
            name: $name,
            source: include_str!(concat!("../../../../shaders/", $name)),
            stores: built_in!(@stores $($stores)?),
        }
    };
    (@stores) => { &[] };
    (@stores $stores:expr) => { &$stores };
}

impl BuiltIn {
    pub const APPEND: Self = built_in!("library/append.glsl", stores[2]);
    pub const FIND: Self = built_in!("library/find.glsl", stores[2]);
    pub const OVERFLOW: Self = built_in!("library/overflow.glsl", stores [0, 1]);
    pub const QUERY: Self = built_in!("library/query.glsl", stores [2, 3, 4]);
    pub const FLOW_SOLVE: Self = built_in!("library/flow_solve.glsl", stores [2, 3]);
    pub const FLOW_WALLS: Self = built_in!("library/flow_walls.glsl", stores[1]);
    pub const GRID: Self = built_in!("library/grid.glsl", stores [2, 3, 4, 5]);
    pub const ISOSURFACE: Self = built_in!("library/isosurface.glsl", stores [1, 3, 4, 5]);
    pub const VOLUME: Self = built_in!("library/volume.glsl", stores[0]);
    pub const MESH: Self = built_in!("drawing/mesh.glsl", stores [7, 8]);
    pub const MOVE: Self = built_in!("library/move.glsl", stores[2]);
    pub const NOISE: Self = built_in!("library/noise.glsl", stores[2]);
    pub const NOISE_IMAGE: Self = built_in!("library/noise_image.glsl", stores[3]);
    pub const REDUCE: Self = built_in!("library/reduce.glsl", stores[2]);
    pub const SCAN: Self = built_in!("library/scan.glsl", stores[2]);
    pub const SORT_COUNT: Self = built_in!("library/sort_count.glsl", stores[2]);
    pub const SORT_SCATTER: Self = built_in!("library/sort_scatter.glsl", stores [3, 5]);
    pub const COPY_TEXTURE: Self = built_in!("drawing/copy_texture.glsl", stores[1]);
    pub const HIDE_DEAD: Self = built_in!("drawing/hide_dead.glsl", stores [1, 2]);
    pub(crate) const COUNT: Self = built_in!("device/count.glsl", stores[1]);
    pub(crate) const ROWS: Self = built_in!("device/rows.glsl", stores [0, 1]);
    pub(crate) const NOISE_INCLUDE: Self = built_in!("include/noise.glslinc");
}

const INCLUDES: [BuiltIn; 5] = [
    built_in!("library/number.glslinc"),
    built_in!("library/sort.glslinc"),
    built_in!("library/tile.glslinc"),
    built_in!("include/grid.glslinc"),
    BuiltIn::NOISE_INCLUDE,
];

/// One form of a built-in kernel.
#[derive(Clone, Debug)]
pub struct BuiltInForm {
    pub kernel: &'static BuiltIn,
    /// Lines for the preprocessor, for what no specialization constant can say.
    pub defines: String,
    /// The specialization constants, in the order of their ids.
    pub constants: Vec<u32>,
}

/// By name and defines. They are few, and compiling one takes far longer than the rest of its way.
type Parsed = HashMap<(&'static str, String), Arc<Shader>>;
static PARSED: LazyLock<Mutex<Parsed>> = LazyLock::new(Mutex::default);

impl BuiltInForm {
    pub fn plain(kernel: &'static BuiltIn) -> Self {
        Self {
            kernel,
            defines: String::new(),
            constants: Vec::new(),
        }
    }

    /// Runs glslang, so it is for the compile thread.
    pub fn bytecode(&self) -> Result<Arc<Bytecode>, Fault> {
        let constants = self.constants.iter().map(|bits| u64::from(*bits));
        self.shader()?.specialize(&Specialization {
            constants: (0..).zip(constants).collect(),
            ..Specialization::default()
        })
    }

    fn shader(&self) -> Result<Arc<Shader>, Fault> {
        let BuiltIn { name, source, .. } = self.kernel;
        let key = (*name, self.defines.clone());
        if let Some(shader) = PARSED.lock().get(&key) {
            return Ok(shader.clone());
        }
        let include = |path: &str, _: &str| {
            let is_meant =
                |include: &&BuiltIn| include.name.ends_with(path.trim_start_matches("../"));
            let found = INCLUDES.iter().find(is_meant).ok_or("it is not built in")?;
            Ok(Include {
                name: path.into(),
                source: found.source.into(),
            })
        };
        let options = GlslOptions {
            include: Some(&include),
            ..GlslOptions::default()
        };
        let text = source.replacen(
            "#version 450",
            &format!("#version 450\n{}", self.defines),
            1,
        );
        let spirv = compile_glsl(&text, &options)
            .map_err(|error| Fault::new(Code::CantCreate, error).at(name))?;
        let shader = Shader::load(&spirv)?;
        PARSED.lock().insert(key, shader.clone());
        Ok(shader)
    }
}

#[cfg(test)]
mod tests {
    use compute_nodes_shader::{Capability, Demands};

    use super::*;
    use crate::Limits;
    use BuiltIn as B;
    const ALL: &[&BuiltIn] = &[
        &B::APPEND,
        &B::FLOW_SOLVE,
        &B::FLOW_WALLS,
        &B::QUERY,
        &B::FIND,
        &B::OVERFLOW,
        &B::GRID,
        &B::ISOSURFACE,
        &B::VOLUME,
        &B::MESH,
        &B::MOVE,
        &B::NOISE,
        &B::NOISE_IMAGE,
        &B::REDUCE,
        &B::SCAN,
        &B::SORT_COUNT,
        &B::SORT_SCATTER,
        &B::COPY_TEXTURE,
        &B::HIDE_DEAD,
        &B::COUNT,
        &B::ROWS,
    ];

    /// The scheduler orders work by what is stated, so it must be what the code does.
    #[test]
    fn each_kernel_stores_to_the_ports_that_it_states() {
        for &kernel in ALL {
            let shader = BuiltInForm::plain(kernel).shader().unwrap();
            let ports = shader.interface().ports.iter().enumerate();
            let stores = ports.filter(|(_, port)| port.access.stores);
            let stores: Vec<_> = stores.map(|(index, _)| index).collect();
            assert_eq!(stores, kernel.stores, "{}", kernel.name);
        }
    }

    #[test]
    fn each_kernel_runs_on_the_least_device() {
        // Vulkan's minimum, but for the buffer blocks, of which it promises only four.
        let least = Limits {
            max_groups: [65535; 3],
            max_local_size: [128, 128, 64],
            max_invocations: 128,
            max_shared_bytes: 16384,
            max_uniform_bytes: 16384,
            max_sets: 4,
            max_storage_buffers: 9,
            max_storage_images: 4,
            max_texture_size: 4096,
            max_texture_size_3d: 256,
            max_texture_layers: 256,
            storage_formats: 0,
        };
        for &kernel in ALL {
            let code = BuiltInForm::plain(kernel).bytecode().unwrap();
            assert_eq!(
                code.check_limits(&least)
                    .err()
                    .map(|fault| fault.message.clone()),
                None,
                "{}",
                kernel.name
            );
            let is_helper = kernel.name.starts_with("device/");
            let spirv = if is_helper {
                code.as_it_is()
            } else {
                code.for_gpu(true)
            };
            let mut demands = Demands::of(&spirv).unwrap();
            let core = [Capability::Shader, Capability::ImageQuery];
            demands.capabilities.retain(|it| !core.contains(it));
            assert_eq!(demands, Demands::default(), "{}", kernel.name);
        }
    }
}
