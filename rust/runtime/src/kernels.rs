//! The arguments of each built-in kernel, as the build script has reflected them from `shaders`.

/// A recipe fills these with inputs at the ports, and a CPU twin gets them with memory there.
pub trait Arguments<Port>: Sized {
    const KERNEL: BuiltIn;

    /// In the order of their bindings.
    fn ports(&self) -> Vec<Port>;
    /// The specialization constants, in the order of their ids.
    fn constants(&self) -> Vec<u32>;
    /// Writes the push constants.
    fn pack(&self, out: &mut [u8]);
    fn unpack(ports: &[Port], constants: &[u32], push_constants: &[u8]) -> Self;
}

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

impl BuiltIn {
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.0)
    }

    pub fn file_name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub(crate) fn source(self) -> &'static str {
        TABLE[self as usize].2
    }

    /// Whether it is quicker with `SUBGROUPS` defined.
    pub fn can_use_subgroups(self) -> bool {
        self.source().contains("workgroup.glslinc")
    }

    pub(crate) fn stores_to(self, port: usize) -> bool {
        TABLE[self as usize].3[port]
    }
}

/// The text of the include file at the end of this path.
pub(crate) fn include(path: &str) -> Option<&'static str> {
    let found = INCLUDES
        .iter()
        .find(|(name, _)| path.rsplit('/').next() == Some(name));
    found.map(|(_, source)| *source)
}
