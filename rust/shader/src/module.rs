//! A parsed compute shader.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use rspirv::dr::Instruction;
use spirv::Word;

use crate::binary::{self, Header};
use crate::index::Index;
use crate::{Interface, ShaderError, reflect, specialize, structure};

/// A compute shader's SPIR-V and its interface. Clones share both.
#[derive(Clone)]
pub struct Module(Arc<Parsed>);

struct Parsed {
    header: Header,
    instructions: Vec<Instruction>,
    interface: Interface,
    port_variables: Vec<Word>,
}

impl Module {
    /// Reads and reflects a module. Sizes that depend on specialization constants are given for
    /// their defaults.
    ///
    /// Every id that is used is defined once, and every function consists of whole blocks. The
    /// types of operands inside functions are not checked.
    pub fn parse(bytes: &[u8]) -> Result<Self, ShaderError> {
        let (header, instructions) = binary::decode(bytes)?;
        let index = Index::new(&instructions);
        structure::check(&index, header.bound)?;
        let constants = specialize::constants(&index)?;
        let defaults = constants.iter().map(|c| (c.id, c.default)).collect();
        let mut contents = Parsed::baked(header, &index, &defaults)?;
        contents.interface.constants = constants;
        contents.interface.has_open_lengths = specialize::has_open_lengths(&index);
        Ok(Self(Arc::new(Parsed {
            header,
            instructions,
            ..contents
        })))
    }

    pub fn interface(&self) -> &Interface {
        &self.0.interface
    }

    /// Every instruction, in module order.
    pub fn instructions(&self) -> &[Instruction] {
        &self.0.instructions
    }

    /// The id of each port's variable, in the order of [`Interface::ports`].
    pub fn port_variables(&self) -> &[Word] {
        &self.0.port_variables
    }

    /// Whether the code calls a function of this name, as far as its names have been kept.
    pub fn calls(&self, function: &str) -> bool {
        let index = Index::new(self.instructions());
        let mut functions = index.code.iter().filter_map(|i| {
            i.result_id
                .filter(|_| i.class.opcode == spirv::Op::Function)
        });
        // glslang adds the types of the parameters.
        functions.any(|id| index.name(id).split('(').next() == Some(function))
    }

    pub(crate) fn header(&self) -> Header {
        self.0.header
    }

    /// The same interface, with other code.
    pub(crate) fn with_code(&self, header: Header, instructions: Vec<Instruction>) -> Self {
        Self(Arc::new(Parsed {
            header,
            instructions,
            interface: self.0.interface.clone(),
            port_variables: self.0.port_variables.clone(),
        }))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        binary::encode(self.0.header, self.instructions())
    }

    /// Turns every specialization constant into a plain one, and states the workgroup size in a
    /// `LocalSize` execution mode alone. `values` pairs constant ids with bits; other constants
    /// keep their defaults, and unknown ids are ignored, as in Vulkan.
    pub fn specialize(&self, values: &[(u32, u64)]) -> Result<Self, ShaderError> {
        let index = Index::new(self.instructions());
        #[cfg(feature = "sources")]
        if let Some(compiled) = crate::source::with_overrides(&index, self.interface(), values) {
            return Self::parse(&compiled.map_err(ShaderError::Overrides)?)?.specialize(&[]);
        }
        let defaults = self.interface().constants.iter().map(|c| (c.id, c.default));
        let values = defaults.chain(values.iter().copied()).collect();
        let contents = Parsed::baked(self.0.header, &index, &values)?;
        Ok(Self(Arc::new(contents)))
    }
}

impl Parsed {
    fn baked(
        header: Header,
        index: &Index,
        values: &HashMap<u32, u64>,
    ) -> Result<Self, ShaderError> {
        let baked = specialize::bake(header, index, values)?;
        let (interface, port_variables) =
            reflect::reflect(&Index::new(&baked.instructions), baked.local_size)?;
        Ok(Self {
            header: baked.header,
            instructions: baked.instructions,
            interface,
            port_variables,
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("interface", self.interface())
            .finish_non_exhaustive()
    }
}
