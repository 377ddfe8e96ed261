//! Compiles the add-on's own kernels. Only the compile thread reads their source.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use compute_nodes_shader::{GlslOptions, Include, compile_glsl};
use parking_lot::Mutex;

use crate::kernels::BuiltIn;
use crate::{Bytecode, Code, Fault, Shader, Specialization};

/// One form of a built-in kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BuiltInForm {
    pub kernel: BuiltIn,
    /// Lines for the preprocessor, for what no specialization constant can say.
    pub defines: String,
    /// The specialization constants, in the order of their ids.
    pub constants: Vec<u32>,
}

/// By name and defines. They are few, and compiling one takes far longer than the rest of its way.
type Parsed = HashMap<(BuiltIn, String), Arc<Shader>>;
static PARSED: LazyLock<Mutex<Parsed>> = LazyLock::new(Mutex::default);

impl BuiltInForm {
    pub fn plain(kernel: BuiltIn) -> Self {
        Self {
            kernel,
            defines: String::new(),
            constants: Vec::new(),
        }
    }

    /// Runs glslang, so it is for the compile thread.
    pub fn bytecode(&self, with_subgroups: bool) -> Result<Arc<Bytecode>, Fault> {
        let subgroups = if with_subgroups {
            "#define SUBGROUPS\n"
        } else {
            ""
        };
        let (shader, values) = (
            self.shader(format!("{subgroups}{}", self.defines))?,
            self.constants.iter().copied().map(u64::from),
        );
        let ids = shader
            .interface()
            .constants
            .iter()
            .map(|constant| constant.id);
        shader.specialize(&Specialization {
            constants: ids.zip(values).collect(),
            ..Specialization::default()
        })
    }

    fn shader(&self, defines: String) -> Result<Arc<Shader>, Fault> {
        let (name, source) = (self.kernel.file_name(), self.kernel.source());
        let key = (self.kernel, defines.clone());
        if let Some(shader) = PARSED.lock().get(&key) {
            return Ok(shader.clone());
        }
        let include = |path: &str, _: &str| {
            Ok(Include {
                name: path.into(),
                source: crate::kernels::include(path)
                    .ok_or("it is not built in")?
                    .into(),
            })
        };
        let options = GlslOptions {
            include: Some(&include),
            ..GlslOptions::default()
        };
        let text = source.replacen("#version 450", &format!("#version 450\n{defines}"), 1);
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
        for kernel in BuiltIn::all() {
            let code = BuiltInForm::plain(kernel).bytecode(false).unwrap();
            assert_eq!(
                code.check_limits(&least)
                    .err()
                    .map(|fault| fault.to_string()),
                None,
                "{kernel:?}"
            );
            let is_helper = matches!(kernel, BuiltIn::Count | BuiltIn::Rows);
            let spirv = if is_helper {
                code.as_it_is()
            } else {
                code.for_gpu(true)
            };
            let mut demands = Demands::of(&spirv).unwrap();
            let core = [Capability::Shader, Capability::ImageQuery];
            demands.capabilities.retain(|it| !core.contains(it));
            assert_eq!(demands, Demands::default(), "{kernel:?}");
        }
    }
}
