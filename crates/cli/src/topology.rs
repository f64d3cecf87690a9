//! `wavelift topology`: the agents and pools that a program would see, under their NUMA nodes.

use std::io::{self, Write};

use serde_json::{Value, json};
use wavelift_backend::PciAddress;
use wavelift_runtime::{Agent, AgentKind, CpuNode, Gpu, Pool, PoolKind, Runtime};

use crate::run::options::Options;
use crate::text::{Printable, size};

/// Draw the NUMA nodes, caches, agents, pools and PCI addresses that a program would see
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavelift topology --gpu mi300x --count 4")]
pub struct Topology {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

/// One thing in the tree, as a line of text and as JSON.
struct Node {
    label: String,
    facts: Value,
    children: Vec<Node>,
}

impl Topology {
    pub fn execute(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let runtime = Runtime::with_visibility_from_env(&self.options.settings_for_one_gpu()?)?;
        let topology = &*runtime.topology;
        let nodes = topology.agents.iter().filter_map(|agent| match &agent.kind {
            AgentKind::Cpu(cpu) => Some(numa_node(topology, agent, cpu)),
            AgentKind::Gpu(_) => None,
        });
        let machine = Node { label: "Machine".into(), facts: json!({ "type": "machine" }), children: nodes.collect() };
        if self.json {
            writeln!(out, "{:#}", machine.into_json())?;
        } else {
            machine.draw(out, "")?;
        }
        Ok(())
    }
}

fn numa_node(topology: &wavelift_runtime::Topology, agent: &Agent, cpu: &CpuNode) -> Node {
    let processors = Node {
        label: format!("CPU agent {}: {}, {} processors", agent.index, cpu.name, cpu.cores),
        facts: json!({ "type": "cpu", "agent": agent.index, "name": cpu.name, "processors": cpu.cores }),
        children: contents(topology, agent),
    };
    let nearby = topology.gpus().filter_map(|other| Some((other, other.gpu()?)));
    let gpus =
        nearby.filter(|(_, gpu)| gpu.nearest_cpu == agent.index).map(|(agent, gpu)| gpu_node(topology, agent, gpu));
    Node {
        label: format!("NUMA node {} ({})", cpu.numa_node, size(cpu.memory_size)),
        facts: json!({ "type": "numa_node", "index": cpu.numa_node, "memory": cpu.memory_size }),
        children: std::iter::once(processors).chain(gpus).collect(),
    }
}

fn gpu_node(topology: &wavelift_runtime::Topology, agent: &Agent, gpu: &Gpu) -> Node {
    let PciAddress { domain, bus, device, function } = gpu.pci;
    let (pci, units) = (format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"), gpu.compute_units());
    Node {
        label: format!("GPU agent {}: {}, {units} compute units, PCI {pci}, {}", agent.index, gpu.isa, gpu.uuid),
        facts: json!({
            "type": "gpu",
            "agent": agent.index,
            "target": gpu.isa.to_string(),
            "compute_units": units,
            "pci": pci,
            "uuid": gpu.uuid,
            "runs_on": gpu.info.name,
        }),
        children: contents(topology, agent),
    }
}

/// An agent's data caches and memory pools.
fn contents(topology: &wavelift_runtime::Topology, agent: &Agent) -> Vec<Node> {
    let caches = agent.caches.iter().map(|cache| Node {
        label: format!("L{} cache ({})", cache.level, size(cache.size.into())),
        facts: json!({ "type": "cache", "level": cache.level, "size": cache.size, "line_size": cache.line_size }),
        children: Vec::new(),
    });
    let pools = topology.pools_of(agent).map(|pool: &Pool| {
        let kind = match pool.kind {
            PoolKind::Fine => "fine-grained",
            PoolKind::Kernarg => "kernarg",
            PoolKind::Coarse => "coarse-grained",
            PoolKind::ExtendedFine => "extended fine-grained",
            PoolKind::Group => "group",
        };
        let facts = json!({ "type": "pool", "kind": kind, "size": pool.size });
        Node { label: format!("{kind} pool ({})", size(pool.size)), facts, children: Vec::new() }
    });
    caches.chain(pools).collect()
}

impl Node {
    fn draw(&self, out: &mut dyn Write, margin: &str) -> io::Result<()> {
        writeln!(out, "{}", Printable(&self.label))?;
        for (index, child) in self.children.iter().enumerate() {
            let (branch, below) =
                if index + 1 == self.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            write!(out, "{margin}{branch}")?;
            child.draw(out, &format!("{margin}{below}"))?;
        }
        Ok(())
    }

    fn into_json(mut self) -> Value {
        if !self.children.is_empty() {
            self.facts["children"] = self.children.into_iter().map(Self::into_json).collect();
        }
        self.facts
    }
}
