//! What goes wrong.

use std::sync::Mutex;

use fastrand::Rng;

use super::world::World;
use crate::paths::{CONFIG_MAPS, FEATURES, NODES, PODS, REQUESTS, STATES};
use crate::{Fault, Injected, Seen};

/// A fault that is in force for some more steps.
pub struct Lasting {
    steps: u32,
    kind: Kind,
}

enum Kind {
    Injected(#[expect(dead_code, reason = "dropping it heals it")] Injected),
    /// Of this replica.
    Pause(usize),
}

impl World<'_> {
    /// Returns what it did.
    pub async fn strike(&mut self, random: &mut Rng) -> String {
        let (replica, steps) = (random.usize(..2), random.u32(2..16));
        let (proxy, controller) = &self.replicas[replica];
        let (whose, proxy) = match random.u8(..5) {
            0 => ("the agents".into(), &self.lab.proxy),
            _ => (format!("replica {replica}"), proxy),
        };
        let watched = [NODES, FEATURES, REQUESTS, STATES, PODS, CONFIG_MAPS][random.usize(..6)];
        let luck = Mutex::new(random.fork());
        let some = |is_meant: fn(&Seen) -> bool| {
            move |request: &Seen| is_meant(request) && luck.lock().unwrap().bool()
        };
        let (kind, what) = match random.u8(..40) {
            0..=9 => {
                let code = [409, 410, 429, 500, 503, 504][random.usize(..6)];
                let is_meant: fn(&Seen) -> bool = match code {
                    409 => Seen::is_write,
                    410 => |request| !request.is_write(),
                    _ => |_| true,
                };
                (
                    Kind::Injected(proxy.inject(Fault::Fail(code), some(is_meant))),
                    format!("{code} to {whose}"),
                )
            }
            10..=16 => {
                let fault =
                    [Fault::DropReply, Fault::DELIVER_ON_HEAL, Fault::STALL][random.usize(..3)];
                (
                    Kind::Injected(proxy.inject(fault, some(Seen::is_write))),
                    format!("{fault:?} on writes of {whose}"),
                )
            }
            17..=24 => {
                let fault = [Fault::STALL, Fault::Expire][random.usize(..2)];
                let injected = proxy.inject(fault, move |request| request.watches(watched));
                proxy.end_watches(watched);
                (
                    Kind::Injected(injected),
                    format!("{fault:?} on the watch of {watched} by {whose}"),
                )
            }
            25..=29 => {
                controller.pause();
                (Kind::Pause(replica), format!("replica {replica} is paused"))
            }
            30..=33 => {
                self.replicas[1].1.kill_in_place();
                self.replicas[1].1 = self.controller(&self.replicas[1].0).await;
                return "replica 1 is killed".into();
            }
            34..=37 => {
                let host = &mut self.hosts[random.usize(..3)];
                host.start();
                return format!("the agent of {} is killed", host.config.node);
            }
            _ => {
                let is_etcd = random.bool();
                self.lab.plane.restart(is_etcd).await;
                return format!("{} is killed", if is_etcd { "etcd" } else { "the API server" });
            }
        };
        self.lasting.push(Lasting { steps, kind });
        format!("{what}, for {steps} steps")
    }

    pub fn age_faults(&mut self) {
        self.lasting.iter_mut().for_each(|fault| fault.steps -= 1);
        for fault in self.lasting.extract_if(.., |fault| fault.steps == 0) {
            if let Kind::Pause(replica) = fault.kind {
                self.replicas[replica].1.resume();
            }
        }
    }
}
