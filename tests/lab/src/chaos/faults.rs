//! What goes wrong with processes and requests, and how every fault ends.

use std::sync::Mutex;

use fastrand::Rng;

use super::absences::Absence;
use super::mishaps::Breakage;
use super::world::World;
use crate::paths::{CONFIG_MAPS, FEATURES, NODES, PODS, REQUESTS, STATES};
use crate::{Fault, Injected, Refusal, Seen};

/// A fault that is in force for some more steps.
pub struct Lasting {
    steps: u32,
    kind: Kind,
}

pub enum Kind {
    Injected(Injected),
    /// Of this replica.
    Pause(usize),
    Absence(Absence),
    Refusal(Refusal),
    /// Of the node with this name.
    Broken(String, Breakage),
}

impl Lasting {
    pub fn new(kind: Kind, steps: u32) -> Self {
        Self { steps, kind }
    }

    pub fn absence(&self) -> Option<&Absence> {
        if let Kind::Absence(absence) = &self.kind { Some(absence) } else { None }
    }

    pub fn absence_mut(&mut self) -> Option<&mut Absence> {
        if let Kind::Absence(absence) = &mut self.kind { Some(absence) } else { None }
    }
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
                self.assert_nothing_has_exited();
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
                self.assert_nothing_has_exited();
                self.lab.plane.restart(is_etcd).await;
                return format!("{} is killed", if is_etcd { "etcd" } else { "the API server" });
            }
        };
        self.lasting.push(Lasting { steps, kind });
        format!("{what}, for {steps} steps")
    }

    pub fn absences(&self) -> impl Iterator<Item = &Absence> {
        self.lasting.iter().filter_map(Lasting::absence)
    }

    pub async fn age_faults(&mut self) {
        self.lasting.iter_mut().for_each(|fault| fault.steps -= 1);
        self.end_faults(|fault| fault.steps == 0).await;
    }

    pub async fn end_faults(&mut self, is_over: impl Fn(&Lasting) -> bool) {
        let ended: Vec<_> = self.lasting.extract_if(.., |fault| is_over(fault)).collect();
        for Lasting { kind, .. } in ended {
            match kind {
                Kind::Injected(injected) => injected.heal(),
                Kind::Pause(replica) => self.replicas[replica].1.resume(),
                Kind::Absence(absence) => {
                    self.history.note(format!("{:?} is restored", absence.target));
                    absence.end(&self.lab.api).await;
                }
                Kind::Refusal(refusal) => refusal.lift().await,
                Kind::Broken(node, breakage) => {
                    self.history.note(format!("{node} recovers from {breakage:?}"));
                    breakage.set(&self.lab.api, &node, false).await;
                }
            }
        }
    }
}
