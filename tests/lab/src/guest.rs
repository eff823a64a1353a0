//! A real Linux under QEMU, with two emulated igb NICs and a way to the lab, and nowhere else.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::process::show_on_failure;
use crate::workloads::CONTROLLERS;
use crate::{Lab, Process, User, assets, checkout};

/// Emulation is slow, and more so beside other tests.
const PATIENCE: Duration = Duration::from_secs(900);

const INIT: &str = include_str!("../guest-init.sh");
const KUBELET: &str = include_str!("../guest-kubelet.sh");

pub struct Guest {
    /// What `.ci/tools` has unpacked: `vmlinuz`, `root` with busybox and the modules, and `runtime`.
    boot_files: PathBuf,
    folder: PathBuf,
    /// On loopback, where its connections to [`Self::API_SERVER`] go.
    port: String,
    /// On a busy machine, a second emulated CPU can lose its timer during the boot. So only a
    /// guest with a kubelet has two, and its test runs apart from the end-to-end tests.
    cpus: u8,
    qemu: Option<Process>,
    asked: usize,
}

impl Guest {
    /// As the guest sees it, on port 6443.
    pub const API_SERVER: &str = "10.0.2.100";

    /// The guest has these programs on its path, and the agent's kubeconfig at /share/kubeconfig.
    pub fn new(lab: &Lab, programs: &[&Path]) -> Result<Self> {
        Self::pack(lab, &lab.proxy.url, User::Agent("guest"), programs)
    }

    /// Boots it as the node `guest`, which has this image. Also returns the controller manager and the scheduler.
    pub async fn node(lab: &Lab, image: &Path) -> Result<(Self, [Process; 2])> {
        let runtime = fs::read_dir(boot_files()?.join("runtime"))?.map(|entry| Ok(entry?.path()));
        let programs = runtime.chain([assets::program("kubelet")]).collect::<Result<Vec<_>>>()?;
        let programs: Vec<_> = programs.iter().map(PathBuf::as_path).collect();
        let mut guest = Self::pack(lab, &lab.plane.servers.url, User::Admin, &programs)?;
        guest.cpus = 2;
        fs::copy(image, guest.share("image.tar"))?;
        guest.boot_as_node().await?;

        let controllers = format!("{CONTROLLERS},garbagecollector,root-ca-cert-publisher");
        let root = format!("--root-ca-file={}", guest.share("server.crt").display());
        let manager = lab.plane.run("kube-controller-manager", &[&controllers, &root])?;
        Ok((guest, [manager, lab.plane.run("kube-scheduler", &[])?]))
    }

    fn pack(lab: &Lab, url: &str, user: User, programs: &[&Path]) -> Result<Self> {
        let (host, port) = url.rsplit_once(':').context("the address has no port")?;
        let guest = Self {
            boot_files: boot_files()?,
            folder: lab.plane.directory().join("guest"),
            port: port.into(),
            cpus: 1,
            qemu: None,
            asked: 0,
        };
        fs::create_dir_all(guest.share("state"))?;
        fs::create_dir_all(guest.share("disk"))?;
        let inside = format!("{}:6443", host.replace("127.0.0.1", Self::API_SERVER));
        let kubeconfig = fs::read_to_string(lab.plane.kubeconfig_via(&inside, user))?;
        fs::write(
            guest.share("kubeconfig"),
            kubeconfig.replace(&*lab.plane.directory().to_string_lossy(), "/share"),
        )?;
        fs::copy(lab.plane.directory().join("server.crt"), guest.share("server.crt"))?;
        fs::write(guest.folder.join("init"), INIT)?;

        let pack = r#"cp -a "$0/root" root; install init root/init
            for program; do
                strip -o "root/bin/${program##*/}" "$program"
                for library in $(ldd "$program" | grep -o '/[^ ]*'); do install -D "$library" "root$library"; done
            done
            cd root; find . | bin/busybox cpio -o -H newc > ../initrd"#;
        let packed = Command::new("sh")
            .args(["-ec", pack])
            .arg(&guest.boot_files)
            .args(programs)
            .current_dir(&guest.folder)
            .output()?;
        ensure!(
            packed.status.success(),
            "cannot pack the guest: {}",
            String::from_utf8_lossy(&packed.stderr)
        );
        Ok(guest)
    }

    /// A file that the guest sees below /share.
    pub fn share(&self, name: &str) -> PathBuf {
        self.folder.join("share").join(name)
    }

    /// /share/arguments stands for the boot loader's configuration.
    pub async fn boot(&mut self) -> Result<()> {
        let arguments =
            fs::read_to_string(self.share("arguments")).unwrap_or_default().replace('\n', " ");
        let forward = format!(
            "{} nc 127.0.0.1 {}",
            self.boot_files.join("root/bin/busybox").display(),
            self.port
        );
        let machine = "-nodefaults -no-reboot -display none -serial stdio -m 3072 -accel tcg -cpu max,vendor=GenuineIntel \
            -M q35,kernel-irqchip=split -device intel-iommu,intremap=on -device e1000,netdev=lab,romfile= \
            -device pcie-root-port,id=first,slot=1 -device igb,bus=first,romfile= \
            -device pcie-root-port,id=second,slot=2,chassis=2 -device igb,bus=second,romfile= \
            -virtfs local,path=share,mount_tag=share,security_model=none -initrd initrd";
        let mut qemu = Command::new("qemu-system-x86_64");
        qemu.current_dir(&self.folder)
            .args(machine.split_whitespace())
            .args(["-smp", &self.cpus.to_string()])
            .arg("-kernel")
            .arg(self.boot_files.join("vmlinuz"));
        qemu.args([
            "-netdev",
            &format!(
                "user,id=lab,restrict=on,guestfwd=tcp:{}:6443-cmd:{forward}",
                Self::API_SERVER
            ),
        ]);
        qemu.args([
            "-append",
            &format!("console=ttyS0 quiet panic=-1 mitigations=off intel_iommu=off {arguments}"),
        ]);
        self.qemu = Some(Process::start(&mut qemu, &self.folder.join("console.log"))?);
        self.sh("true").await;
        Ok(())
    }

    /// Boots it, and starts containerd and the kubelet.
    pub async fn boot_as_node(&mut self) -> Result<()> {
        self.boot().await?;
        self.sh(KUBELET).await;
        Ok(())
    }

    /// Waits until the guest has rebooted, at which QEMU exits.
    pub async fn goes_down(&mut self) {
        crate::until_within(PATIENCE, "the guest goes down", async || {
            self.qemu.as_mut()?.exit_status()
        })
        .await;
    }

    /// Runs a script, which must succeed, and returns its output.
    pub async fn sh(&mut self, script: &str) -> String {
        self.asked += 1;
        let [draft, ask, answer] =
            ["draft", "ask", &format!("answer-{}", self.asked)].map(|name| self.share(name));
        let wrapped = format!(
            "(set -e\n{script}\n) > /tmp/out 2>&1\necho $? | cat - /tmp/out > /share/out; mv /share/out /share/answer-{}",
            self.asked
        );
        fs::write(&draft, wrapped)
            .and_then(|()| fs::rename(draft, ask))
            .expect("the lab's folder is writable");
        let answer = crate::until_within(PATIENCE, script, async || {
            let qemu = self.qemu.as_mut().expect("it has booted");
            assert_eq!(qemu.exit_status(), None, "{}", qemu.log());
            fs::read_to_string(&answer).ok()
        });
        let answer = answer.await;
        answer.strip_prefix("0\n").unwrap_or_else(|| panic!("{script}\nended with {answer}")).into()
    }
}

fn boot_files() -> Result<PathBuf> {
    checkout()
        .join("target/tools/guest")
        .canonicalize()
        .context("there is no guest kernel; run .ci/tools")
}

impl Drop for Guest {
    fn drop(&mut self) {
        let logs = ["agent.log", "containerd.log", "kubelet.log"].map(|name| self.share(name));
        logs.iter().chain([&self.folder.join("console.log")]).for_each(|log| show_on_failure(log));
    }
}
