//! What the CPUID instruction says, under the names that nfd-worker gives it.

use std::collections::BTreeSet;

/// The CPU that the agent runs on.
#[derive(Default)]
pub(super) struct Cpu {
    pub vendor: &'static str,
    pub family: u32,
    pub model: u32,
    /// Its name, or `none` on bare metal.
    pub hypervisor: String,
    pub flags: BTreeSet<&'static str>,
    /// The Resource Director Technology features that the CPU has.
    pub rdt: Vec<&'static str>,
    /// The AVX10 version, or zero without AVX10.
    pub avx10: u32,
    /// The size of the SGX enclave page cache, or zero without SGX.
    pub sgx_bytes: u64,
    /// The base frequency, or zero if the CPU does not report one.
    pub base_megahertz: u32,
}

#[cfg(not(target_arch = "x86_64"))]
impl Cpu {
    pub fn detect() -> Option<Self> {
        None
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__cpuid_count, CpuidResult};

    use super::Cpu;

    const EAX: usize = 0;
    const EBX: usize = 1;
    const ECX: usize = 2;
    const EDX: usize = 3;
    const EXTENDED: u32 = 0x8000_0000;

    /// Where each CPU flag is found. A row holds the flag or vendor that it requires, a leaf, a
    /// subleaf, a register, and the names of that register's bits.
    #[rustfmt::skip]
    const BITS: [(&str, u32, u32, usize, &str); 32] = [
        ("", 1, 0, EDX, "0:X87 8:CMPXCHG8 11:SYSEE 15:CMOV 23:MMX 24:FXSR 25:FXSROPT 25:SSE 26:SSE2"),
        ("", 1, 0, ECX, "0:SSE3 1:CLMUL 5:VMX 9:SSSE3 13:CX16 19:SSE4 20:SSE42 22:MOVBE 23:POPCNT 25:AESNI \
            26:XSAVE 27:OSXSAVE 29:F16C 30:RDRAND 31:HYPERVISOR"),
        ("OSXSAVE", 1, 0, ECX, "12:FMA3"),
        ("", 7, 0, EBX, "2:SGX 3:BMI1 4:HLE 8:BMI2 9:ERMS 11:RTM 14:MPX 18:RDSEED 19:ADX 29:SHA"),
        ("", 7, 0, ECX, "5:WAITPKG 7:CETSS 8:GFNI 9:VAES 10:VPCLMULQDQ 13:TME 23:KEYLOCKER 25:CLDEMOTE \
            27:MOVDIRI 28:MOVDIR64B 29:ENQCMD 30:SGXLC"),
        ("", 7, 0, EDX, "4:FSRM 9:SRBDS_CTRL 10:MD_CLEAR 11:RTM_ALWAYS_ABORT 14:SERIALIZE 15:HYBRID_CPU \
            16:TSXLDTRK 18:PCONFIG 20:CETIBT 26:IBPB 27:STIBP 28:FLUSH_L1D 29:IA32_ARCH_CAP \
            30:IA32_CORE_CAP 31:SPEC_CTRL_SSBD"),
        ("", 7, 1, EAX, "1:SM3_X86 2:SM4_X86 7:CMPCCXADD 10:MOVSB_ZL 11:STOSB_SHORT 12:CMPSB_SCADBS_SHORT \
            22:HRESET 23:AVXIFMA 26:LAM"),
        ("", 7, 1, EDX, "4:AVXVNNIINT8 5:AVXNECONVERT 6:AMXTRANSPOSE 7:AMXTF32 8:AMXCOMPLEX 10:AVXVNNIINT16 \
            14:PREFETCHI 19:AVX10 21:APX_F"),
        ("", 7, 2, EDX, "0:PSFD 1:IDPRED_CTRL 2:RRSBA_CTRL 4:BHI_CTRL 5:MCDT_NO"),
        ("AVX", 7, 0, EBX, "5:AVX2"),
        ("AVX", 7, 1, EAX, "4:AVXVNNI"),
        ("AVX512F", 7, 0, EBX, "17:AVX512DQ 21:AVX512IFMA 26:AVX512PF 27:AVX512ER 28:AVX512CD 30:AVX512BW 31:AVX512VL"),
        ("AVX512F", 7, 0, ECX, "1:AVX512VBMI 3:AMXFP8 6:AVX512VBMI2 11:AVX512VNNI 12:AVX512BITALG 14:AVX512VPOPCNTDQ"),
        ("AVX512F", 7, 0, EDX, "8:AVX512VP2INTERSECT 22:AMXBF16 23:AVX512FP16 24:AMXTILE 25:AMXINT8"),
        ("AVX512F", 7, 1, EAX, "5:AVX512BF16 19:WRMSRNS 21:AMXFP16 27:MSRLIST"),
        ("XSAVE", 0xd, 1, EAX, "0:XSAVEOPT 1:XSAVEC 2:XGETBV1 3:XSAVES"),
        ("SGX", 0x12, 0, EAX, "12:SGXPQC"),
        ("KEYLOCKER", 0x19, 0, EBX, "2:KEYLOCKERW"),
        ("AVX10", 0x24, 0, EBX, "16:AVX10_128 17:AVX10_256 18:AVX10_512"),
        ("", EXTENDED + 1, 0, ECX, "0:LAHF 2:SVM 5:LZCNT 6:SSE4A 10:IBS 22:TOPEXT"),
        ("", EXTENDED + 1, 0, EDX, "11:SYSCALL 20:NX 22:MMXEXT 27:RDTSCP 30:AMD3DNOWEXT 31:AMD3DNOW"),
        ("AVX", EXTENDED + 1, 0, ECX, "11:XOP 16:FMA4"),
        ("", EXTENDED + 7, 0, EBX, "0:MCAOVERFLOW 1:SUCCOR 2:HWA"),
        ("", EXTENDED + 7, 0, EDX, "9:CPBOOST"),
        ("", EXTENDED + 8, 0, EBX, "0:CLZERO 1:MSRIRC 3:INVLPGB 4:RDPRU 8:MCOMMIT 9:WBNOINVD 12:IBPB \
            13:INT_WBINVD 14:IBRS 15:STIBP 17:STIBP_ALWAYSON 18:IBRS_PREFERRED 19:IBRS_PROVIDES_SMP \
            20:EFER_LMSLE_UNS 21:TLB_FLUSH_NESTED 23:PPIN 24:SPEC_CTRL_SSBD 27:CPPC 28:PSFD"),
        ("SVM", EXTENDED + 0xa, 0, EDX, "0:SVMNP 1:LBRVIRT 2:SVML 3:NRIPS 4:TSCRATEMSR 5:VMCBCLEAN 6:SVMFBASID \
            7:SVMDA 10:SVMPF 12:SVMPFT"),
        ("", EXTENDED + 0x1a, 0, EAX, "0:FP128 1:MOVU 2:FP256"),
        ("IBS", EXTENDED + 0x1b, 0, EAX, "0:IBSFFV 1:IBSFETCHSAM 2:IBSOPSAM 3:IBSRDWROPCNT 4:IBSOPCNT 5:IBSBRNTRGT \
            6:IBSOPCNTEXT 7:IBSRIPINVALIDCHK 8:IBS_OPFUSE 9:IBS_FETCH_CTLX 10:IBS_OPDATA4 11:IBS_ZEN4"),
        ("AMD", EXTENDED + 0x1f, 0, EAX, "0:SME 1:SEV 2:MSR_PAGEFLUSH 3:SEV_ES 4:SEV_SNP 5:VMPL 10:SME_COHERENT \
            11:SEV_64BIT 12:SEV_RESTRICTED 13:SEV_ALTERNATIVE 14:SEV_DEBUGSWAP 15:IBS_PREVENTHOST 16:VTE \
            24:VMSA_REGPROT"),
        ("AMD", EXTENDED + 0x21, 0, EAX, "5:TSA_VERW_CLEAR 27:SBPB 28:IBPB_BRTYPE 29:SRSO_NO 30:SRSO_USER_KERNEL_NO \
            31:SRSO_MSR_FIX"),
        ("AMD", EXTENDED + 0x21, 0, ECX, "1:TSA_L1_NO 2:TSA_SQ_NO"),
        ("", 1, 0, EDX, "28:HTT"),
    ];

    /// The microarchitecture levels of x86-64, each with the flags that it needs.
    const LEVELS: [(&str, &str); 4] = [
        ("X86_64_V1", "CMOV CMPXCHG8 X87 MMX SSE SSE2"),
        ("X86_64_V2", "X86_64_V1 CX16 LAHF POPCNT SSE3 SSE4 SSE42 SSSE3"),
        ("X86_64_V3", "X86_64_V2 AVX AVX2 BMI1 BMI2 F16C FMA3 LZCNT MOVBE OSXSAVE"),
        ("X86_64_V4", "X86_64_V3 AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL"),
    ];

    /// Returns the name of the hypervisor, which has a leaf of its own outside the usual ranges.
    fn hypervisor() -> String {
        let CpuidResult { ebx, ecx, edx, .. } = __cpuid_count(0x4000_0000, 0);
        let signature = [ebx, ecx, edx].map(u32::to_le_bytes).concat();
        match String::from_utf8_lossy(&signature).trim_end_matches('\0') {
            "KVMKVMKVM" | "Linux KVM Hv" => "kvm".into(),
            "Microsoft Hv" => "msvm".into(),
            "VMwareVMware" => "vmware".into(),
            "XenVMMXenVMM" => "xenhvm".into(),
            "bhyve bhyve " => "bhyve".into(),
            "TCGTCGTCGTCG" => "qemu".into(),
            "" => "unknown".into(),
            other => other.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_"),
        }
    }

    /// Returns the four registers of a CPUID leaf, or zeros if the CPU does not have that leaf.
    fn leaf(number: u32, subleaf: u32) -> [u32; 4] {
        if number > __cpuid_count(number & EXTENDED, 0).eax {
            return [0; 4];
        }
        let CpuidResult { eax, ebx, ecx, edx } = __cpuid_count(number, subleaf);
        [eax, ebx, ecx, edx]
    }

    /// Returns the twelve-byte text in a leaf, such as `GenuineIntel`.
    fn signature(number: u32) -> Vec<u8> {
        let registers = leaf(number, 0);
        [EBX, EDX, ECX].iter().flat_map(|it| registers[*it].to_le_bytes()).collect()
    }

    impl Cpu {
        pub fn detect() -> Option<Self> {
            let version = leaf(1, 0)[EAX];
            let (family, model) = (version >> 8 & 0xf, version >> 4 & 0xf);
            let mut cpu = Self {
                vendor: match &signature(0)[..] {
                    b"GenuineIntel" => "Intel",
                    b"AuthenticAMD" => "AMD",
                    b"HygonGenuine" => "Hygon",
                    b"CentaurHauls" => "VIA",
                    _ => "VendorUnknown",
                },
                family: if family == 0xf { family + (version >> 20 & 0xff) } else { family },
                model: if matches!(family, 6 | 0xf) {
                    model + (version >> 12 & 0xf0)
                } else {
                    model
                },
                base_megahertz: leaf(0x16, 0)[EAX] & 0xffff,
                rdt: resource_director(),
                ..Self::default()
            };
            cpu.find_flags();
            for (level, needs) in LEVELS {
                if needs.split_whitespace().all(|flag| cpu.flags.contains(flag)) {
                    cpu.flags.insert(level);
                }
            }
            cpu.hypervisor =
                if cpu.flags.contains("HYPERVISOR") { hypervisor() } else { "none".into() };
            if cpu.flags.contains("AVX10") {
                cpu.avx10 = leaf(0x24, 0)[EBX] & 0xff;
            }
            let sections = (2..10)
                .map(|n| leaf(0x12, n))
                .take_while(|it| it[EAX] & 0xf == 1 && cpu.flags.contains("SGX"));
            cpu.sgx_bytes = sections
                .map(|it| u64::from(it[ECX] & 0xffff_f000) + (u64::from(it[EDX] & 0xf_ffff) << 32))
                .sum();
            Some(cpu)
        }

        fn find_flags(&mut self) {
            let (is_amd, version) = (self.vendor == "AMD", (self.family, self.model));
            // These two count only if the kernel saves their registers.
            let (has_avx, has_avx512) =
                (is_x86_feature_detected!("avx"), is_x86_feature_detected!("avx512f"));
            let has_slow_avx = if is_amd {
                version < (23, 49)
            } else {
                self.vendor == "Intel" && matches!(version, (6, ..60))
            };
            let is_tsa_immune =
                is_amd && matches!(version, (..=0x18, _) | (0x1a, ..=0x4f | 0x60..=0x7f));
            let is_tdx_guest = signature(0x21) == b"IntelTDX    ";
            let known = [
                ("AVX", has_avx),
                ("AVX512F", has_avx512),
                ("AVXSLOW", has_avx && has_slow_avx),
                ("TSA_L1_NO", is_tsa_immune),
                ("TSA_SQ_NO", is_tsa_immune),
                ("TDX_GUEST", is_tdx_guest),
            ];
            self.flags
                .extend(known.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name));
            for (condition, number, subleaf, register, names) in BITS {
                if condition.is_empty()
                    || condition == self.vendor
                    || self.flags.contains(condition)
                {
                    let value = leaf(number, subleaf)[register];
                    let bits = names.split_whitespace().filter_map(|entry| entry.split_once(':'));
                    self.flags.extend(
                        bits.filter(|(bit, _)| {
                            bit.parse().is_ok_and(|bit: u32| value >> bit & 1 == 1)
                        })
                        .map(|(_, name)| name),
                    );
                }
            }
            // The bit means only that a package has several logical processors.
            let threads = if is_amd {
                (leaf(EXTENDED + 0x1e, 0)[EBX] >> 8 & 0xff) + 1
            } else {
                leaf(0xb, 0)[EBX] & 0xffff
            };
            self.flags.retain(|name| *name != "HTT" || threads > 1);
        }
    }

    fn resource_director() -> Vec<&'static str> {
        let has = |number, subleaf, register: usize, mask: u32| {
            leaf(number, subleaf)[register] & mask == mask
        };
        let (monitors, allocates) =
            (has(7, 0, EBX, 1 << 12) && has(0xf, 0, EDX, 2), has(7, 0, EBX, 1 << 15));
        let all = [
            ("RDTMON", monitors),
            ("RDTCMT", monitors && has(0xf, 1, EDX, 1)),
            ("RDTMBM", monitors && has(0xf, 1, EDX, 6)),
            ("RDTL3CA", allocates && has(0x10, 0, EBX, 2)),
            ("RDTL2CA", allocates && has(0x10, 0, EBX, 4)),
            ("RDTMBA", allocates && has(0x10, 0, EBX, 8)),
        ];
        all.into_iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name).collect()
    }
}
