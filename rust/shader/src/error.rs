//! Why a module was refused.

/// Each message is a fragment that follows the shader's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShaderError {
    #[error("the code is not SPIR-V")]
    NotSpirv,
    #[error("the SPIR-V is truncated")]
    Truncated,
    #[error("the SPIR-V is malformed: {0}")]
    Malformed(String),
    #[error("the SPIR-V takes {size} bytes, but the limit is {limit}")]
    ModuleTooLarge { size: usize, limit: usize },
    #[error("it uses SPIR-V {major}.{minor}, but only 1.0 to 1.6 are supported")]
    Version { major: u8, minor: u8 },
    #[error("it is not a compute shader")]
    NotCompute,
    #[error("it has {0} entry points, but must have exactly one")]
    SeveralEntryPoints(usize),
    #[error("it uses {0}, which is not supported")]
    Unsupported(String),
    #[error("port \"{port}\" is {kind}, which is not supported")]
    UnsupportedPort { port: String, kind: &'static str },
    #[error("ports \"{first}\" and \"{second}\" are both at set {set}, binding {binding}")]
    SharedBinding {
        first: String,
        second: String,
        set: u32,
        binding: u32,
    },
    #[error("the workgroup size is {} x {} x {}, but no side may be zero", .0[0], .0[1], .0[2])]
    EmptyWorkgroup([u32; 3]),
    #[error("the workgroup size is {} x {} x {}, which is too large", .0[0], .0[1], .0[2])]
    WorkgroupTooLarge([u32; 3]),
    #[error("an array has length {0}, but needs at least one element")]
    EmptyArray(i64),
    #[error("\"{0}\" takes 4 GiB or more")]
    TypeTooLarge(String),
    #[error("the types in \"{name}\" nest more than {limit} deep")]
    TypeTooDeep { name: String, limit: u32 },
    #[error("its blocks hold more than {0} members in all")]
    TooManyMembers(usize),
    #[error(
        "\"{0}\" overlaps what follows it (an array sized by a specialization constant must come \
         last in its block)"
    )]
    Overlap(String),
    #[error("it does not compile with the values of its overrides: {0}")]
    Overrides(String),
}

impl ShaderError {
    pub(crate) fn malformed(what: impl Into<String>) -> Self {
        Self::Malformed(what.into())
    }
}

pub(crate) type Result<T> = std::result::Result<T, ShaderError>;
