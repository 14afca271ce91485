//! The times at which a tenant's namespaces sleep.

use crate::schedule::{Cron, TimeZone};
use crate::schema::{Decoder, block};
use crate::time::Timestamp;

block! {
    /// A schedule.
    pub struct Hibernation checked by Hibernation::check {
        /// When to go to sleep, as a cron expression such as `0 20 * * 1-5`.
        sleep: Option<Cron>,
        /// When to wake.
        wake: Option<Cron>,
        /// Such as `Europe/Berlin`. The default is `UTC`.
        time_zone: TimeZone,
    }
}

impl Hibernation {
    /// Whether the last thing that the schedule has called for is sleep. No time can be missed,
    /// because this does not depend on who was running then. In a tie, the namespaces are awake.
    pub fn is_asleep(&self, now: Timestamp) -> bool {
        let last = |cron: &Option<Cron>| cron.as_ref()?.last(&self.time_zone, now);
        last(&self.sleep) > last(&self.wake)
    }

    pub fn next_wake(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.wake.as_ref()?.next(&self.time_zone, now)?.moment)
    }

    /// The next time at which it calls for either.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let both = self.sleep.iter().chain(&self.wake);
        both.filter_map(|cron| cron.next(&self.time_zone, now)).map(|it| it.moment).min()
    }

    fn check(&self, decoder: &mut Decoder) {
        match (&self.sleep, &self.wake) {
            (Some(_), None) => {
                decoder.error_at("wake", "it is missing, so nothing would ever wake");
            }
            (None, Some(_)) => {
                decoder.error_at("sleep", "it is missing; for no schedule, leave out `wake` too");
            }
            (Some(sleep), Some(wake)) if sleep == wake => {
                decoder.error_at("wake", "it is the same as `sleep`; give it another time");
            }
            _ => {}
        }
    }
}
