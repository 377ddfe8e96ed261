//! Turns frames of any length into steps of one length.

/// A frame that falls short of a whole step by rounding alone still takes it.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct FixedSteps {
    /// Steps a second.
    pub rate: f64,
    /// The most that one frame may take.
    pub most: u64,
    /// The share of a step that has passed since the last one.
    pub fraction: f64,
}

impl Default for FixedSteps {
    fn default() -> Self {
        Self {
            rate: 60.0,
            most: 4,
            fraction: 0.0,
        }
    }
}

impl FixedSteps {
    /// The seconds from now until each of the coming steps.
    pub fn upcoming(self) -> impl Iterator<Item = f64> {
        (1..).map(move |step| (f64::from(step) - self.fraction) / self.rate)
    }

    /// Lets this many seconds pass, and gives the steps to take and the steps to skip.
    pub fn advance(&mut self, seconds: f64) -> (u64, u64) {
        let passed = self.fraction + seconds.max(0.0) * self.rate;
        let due = (passed + ROUNDING).floor();
        self.fraction = (passed - due).max(0.0);
        let taken = (due as u64).min(self.most);
        (taken, due as u64 - taken)
    }
}

#[cfg(test)]
mod tests {
    use super::FixedSteps;

    #[test]
    fn steps_follow_the_time_whatever_the_frames() {
        for frames in [7, 30, 60, 144, 1000] {
            let mut steps = FixedSteps {
                rate: 30.0,
                ..FixedSteps::default()
            };
            let all: Vec<_> = (0..frames * 10)
                .map(|_| steps.advance(1.0 / f64::from(frames)))
                .collect();
            let (taken, skipped) = all
                .iter()
                .fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
            assert_eq!(taken + skipped, 300, "at {frames} frames a second");
            assert_eq!(skipped, if frames == 7 { 20 } else { 0 });
        }
    }
}
