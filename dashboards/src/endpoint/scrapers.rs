//! Who scrapes and how often, so that exit waits only for those who are about to come back.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use hyper::header::HeaderValue;

const MOST_SCRAPERS: usize = 32;
/// Assumed after a single scrape: the usual interval of 15 s, and some slack.
const FIRST_PATIENCE: Duration = Duration::from_secs(17);
const SLACK: Duration = Duration::from_secs(3);

/// Its address and user agent, so that a look with curl does not count as Prometheus's scrape.
pub type ScraperId = (IpAddr, Option<HeaderValue>);

#[derive(Default)]
pub struct Scrapers(HashMap<ScraperId, Scraper>);

struct Scraper {
    last_began: Instant,
    /// When it counts as gone.
    due_by: Instant,
    /// When the latest scrape began whose answer was sent in full.
    answered: Option<Instant>,
}

impl Scrapers {
    pub fn began(&mut self, id: &ScraperId, now: Instant) {
        if let Some(known) = self.0.get_mut(id) {
            // It may miss one turn.
            let due_by = now + 2 * (now - known.last_began) + SLACK;
            (known.last_began, known.due_by) = (now, due_by);
            return;
        }
        if self.0.len() == MOST_SCRAPERS {
            self.0.retain(|_, scraper| scraper.due_by > now);
        }
        if self.0.len() < MOST_SCRAPERS {
            let scraper = Scraper {
                last_began: now,
                due_by: now + FIRST_PATIENCE,
                answered: None,
            };
            self.0.insert(id.clone(), scraper);
        }
    }

    pub fn answered(&mut self, id: &ScraperId, began: Instant) {
        if let Some(scraper) = self.0.get_mut(id) {
            scraper.answered = scraper.answered.max(Some(began));
        }
    }

    /// Until when someone may still come for the values of a run that ended at `end`.
    pub fn awaited_until(&self, end: Instant) -> Option<Instant> {
        let behind = self.0.values().filter(|s| s.answered < Some(end));
        behind.map(|scraper| scraper.due_by).max()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn each_scraper_is_awaited_for_two_of_its_intervals() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let id = |agent| {
            (
                Ipv4Addr::LOCALHOST.into(),
                Some(HeaderValue::from_static(agent)),
            )
        };
        let mut scrapers = Scrapers::default();
        let mut scrape = |agent, seconds| {
            scrapers.began(&id(agent), at(seconds));
            scrapers.answered(&id(agent), at(seconds));
            scrapers.awaited_until(at(7))
        };
        assert_eq!(scrape("Prometheus", 0), Some(at(0) + FIRST_PATIENCE));
        assert_eq!(scrape("Prometheus", 5), Some(at(15) + SLACK));
        assert_eq!(scrape("curl", 8), Some(at(15) + SLACK));
        assert_eq!(scrape("Prometheus", 10), None);
    }
}
