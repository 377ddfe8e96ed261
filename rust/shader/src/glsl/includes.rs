//! Follows the includes of one compilation.

use super::{CompileError, Include, IncludeResolver, clean};

const MAX_DEPTH: usize = 64;
const MAX_INCLUDES: usize = 4096;

pub struct Includes<'a> {
    resolver: Option<IncludeResolver<'a>>,
    /// The files being read, outermost first.
    open: Vec<String>,
    count: usize,
    /// glslang's callback can say only that an include failed, not why.
    failure: Option<CompileError>,
}

impl<'a> Includes<'a> {
    pub fn new(resolver: Option<IncludeResolver<'a>>) -> Self {
        Self {
            resolver,
            open: Vec::new(),
            count: 0,
            failure: None,
        }
    }

    pub fn failure(self) -> Option<CompileError> {
        self.failure
    }

    /// `depth` is 1 for an include in the main source.
    pub fn enter(&mut self, path: &str, depth: usize) -> Option<Include> {
        if self.failure.is_some() {
            return None;
        }
        self.open.truncate(depth.saturating_sub(1));
        let result = self.resolve(path);
        result.map_err(|error| self.failure = Some(error)).ok()
    }

    fn resolve(&mut self, path: &str) -> Result<Include, CompileError> {
        let refuse = |reason: String| CompileError::Include {
            path: path.to_owned(),
            reason,
        };
        self.count += 1;
        if self.open.len() >= MAX_DEPTH {
            return Err(refuse(format!("includes nest more than {MAX_DEPTH} deep")));
        }
        if self.count > MAX_INCLUDES {
            return Err(refuse(format!("there are over {MAX_INCLUDES} includes")));
        }
        let resolver = self.resolver;
        let resolver = resolver.ok_or_else(|| refuse("there are no files to include".into()))?;
        let includer = self.open.last().map_or("", String::as_str);
        let Include { name, source } = resolver(path, includer).map_err(refuse)?;
        if source.contains('\0') || name.contains('\0') {
            return Err(refuse("it holds a null character".into()));
        }
        let start = self.open.iter().position(|open| *open == name);
        self.open.push(name.clone());
        match start {
            Some(start) => Err(CompileError::IncludeCycle(self.open.split_off(start))),
            None => Ok(Include {
                name,
                source: clean(&source),
            }),
        }
    }
}
