//! Ports that take a stage. An include file declares them, as a few blocks that the stage fills.

use compute_nodes_cpu::flow::FLOW_OFFER;
use compute_nodes_runtime::library::{GRID_OFFER, INDEX_OFFER, Offer};
use compute_nodes_runtime::{Fault, NameError, PortInfo, Signature};

use crate::error::WiringError;
use crate::{Kind, Resource, Stage};

const OFFERS: [&Offer; 3] = [&GRID_OFFER, &FLOW_OFFER, &INDEX_OFFER];

/// One block of a port that takes a stage.
#[derive(Clone, Copy)]
pub struct Offered<'a> {
    pub offer: &'static Offer,
    /// Its place among the offer's blocks.
    pub block: usize,
    /// The name of the port as a whole.
    pub name: &'a str,
}

pub fn offered(port: &PortInfo) -> Option<Offered<'_>> {
    let declared = port.port.block()?.fixed.name.as_str();
    OFFERS.into_iter().find_map(|offer| {
        let (kind, name) = declared.split_once('_').unwrap_or((declared, offer.name));
        Some(Offered {
            offer,
            block: offer.blocks.iter().position(|block| *block == kind)?,
            name,
        })
    })
}

/// The port of this name, or else the first block of the one that takes a stage.
pub(crate) fn find_port(signature: &Signature, name: &str) -> Result<usize, NameError> {
    let mut ports = signature.ports.iter();
    signature.port(name).or_else(|error| {
        ports
            .position(|port| offered(port).is_some_and(|it| it.name == name))
            .ok_or(error)
    })
}

impl Stage {
    pub fn offer(&self) -> Option<(&'static Offer, Vec<compute_nodes_runtime::ResourceId>)> {
        match &self.kind {
            Kind::Library(library) => library.offer(),
            _ => None,
        }
    }
}

impl Offered<'_> {
    /// The stage's buffer for this block.
    pub(crate) fn buffer_of(&self, stage: &Stage) -> Result<Resource, Fault> {
        let own = stage.offer().filter(|(offer, _)| *offer == self.offer);
        let wrong = || {
            Fault::from(WiringError::WrongStage {
                port: self.name.into(),
                class: self.offer.class,
            })
        };
        own.map(|(_, buffers)| Resource::Buffer(buffers[self.block]))
            .ok_or_else(wrong)
    }
}
