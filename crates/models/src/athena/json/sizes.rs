//! athena's own account of each tensor's shape, which shows whether a convolution was padded.
//!
//! The JSON does not store padding. Where it was used, the sizes that the file declares stop
//! following from its windows.

use tritonia_core::{Result, ensure};

use crate::athena::card::{Card, count};

#[derive(Clone)]
pub(super) struct Sizes {
    /// In Fortran's order. Like athena, they ignore dilation.
    lengths: Vec<usize>,
    after_conv: bool,
}

impl Sizes {
    pub(super) fn new(lengths: Vec<usize>) -> Self {
        Self { lengths, after_conv: false }
    }

    /// The sizes of what `card` gives.
    pub(super) fn after(&self, card: &Card) -> Result<Self> {
        let keys = &card.keys;
        Ok(match card.family() {
            ("CONV", axes) => {
                let mut lengths = self.windows(card, "KERNEL_SIZE", axes)?;
                lengths.push(keys.size("NUM_FILTERS")?);
                Self { lengths, after_conv: true }
            }
            ("MAXPOOL" | "AVGPOOL", axes) => {
                let mut lengths = self.windows(card, "POOL_SIZE", axes)?;
                lengths.extend(self.lengths.last());
                Self { lengths, ..*self }
            }
            ("FLATTEN", _) => Self { lengths: vec![count(&self.lengths)], ..*self },
            _ if keys.has("NUM_INPUTS") => {
                let (wanted, given) = (keys.size("NUM_INPUTS")?, count(&self.lengths));
                self.require(
                    wanted == given,
                    format!("it takes {wanted} values, but gets {given}"),
                )?;
                Self::new(vec![keys.size("NUM_OUTPUTS")?])
            }
            _ => self.clone(),
        })
    }

    /// Checks the sizes against those that the file declares for an output.
    pub(super) fn confirm(&self, declared: &[usize]) -> Result<()> {
        let own = &self.lengths;
        let symptom = format!("its shape is declared as {declared:?}, but the layers give {own:?}");
        self.require(!self.after_conv || declared == own, symptom)
    }

    fn windows(&self, card: &Card, key: &str, axes: usize) -> Result<Vec<usize>> {
        let (window, strides, own) =
            (card.keys.sizes(key)?, card.keys.sizes("STRIDE")?, &self.lengths);
        ensure!(
            own.len() == axes + 1 && strides.len() == axes,
            "a window of {window:?} with strides {strides:?} does not suit the shape {own:?}"
        );
        let fits = own.iter().zip(&window).all(|(length, side)| side <= length);
        self.require(fits, format!("a window of {window:?} does not fit in the shape {own:?}"))?;
        Ok((0..axes).map(|axis| (own[axis] - window[axis]) / strides[axis] + 1).collect())
    }

    fn require(&self, holds: bool, symptom: String) -> Result<()> {
        ensure!(holds || self.after_conv, "{symptom}");
        ensure!(holds, "{symptom}: {}", super::lost("the padding of convolutions"));
        Ok(())
    }
}
