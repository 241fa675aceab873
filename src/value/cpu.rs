//! Lets a loop use the instructions of newer processors, in a binary that runs on all.
#![allow(unsafe_code)]

/// Runs `work`, compiled for AVX2 and BMI where the processor has them. That reaches only the code that is
/// inlined into `work`, which must itself be marked `#[inline(always)]`.
#[inline(always)]
pub fn boosted<R>(work: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn plain<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn newer<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
            // SAFETY: the processor has every feature that `newer` enables.
            return unsafe { newer(work) };
        }
    }
    plain(work)
}
