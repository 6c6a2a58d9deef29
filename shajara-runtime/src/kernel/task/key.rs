//! Slot map keys that are one word.
//!
//! slotmap's own keys are two halves, which are stored apart. Loading both at once soon afterwards,
//! as any copy of the struct around them does, stalls the processor.

use std::num::NonZeroU64;

use slotmap::{Key, KeyData};

macro_rules! word_key {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(C, packed(4))]
        pub(crate) struct $name(NonZeroU64);

        impl From<KeyData> for $name {
            #[inline(always)]
            fn from(data: KeyData) -> Self {
                Self(NonZeroU64::new(data.as_ffi()).expect("a key's version is not zero"))
            }
        }

        impl Default for $name {
            fn default() -> Self {
                KeyData::default().into()
            }
        }

        // SAFETY: a key must act as its `KeyData` does, and `from_ffi` undoes `as_ffi` exactly.
        unsafe impl Key for $name {
            #[inline(always)]
            fn data(&self) -> KeyData {
                KeyData::from_ffi({ self.0 }.get())
            }
        }
    };
}

word_key! {
    /// Names a process in its tree.
    ProcessKey
}

word_key! {
    /// Names a scope in its tree.
    ScopeKey
}
