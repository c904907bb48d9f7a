"""The parts that start runs by name or by the clock, as commands and the dashboard get them."""

from dataclasses import dataclass

from bot.automation.catalogue import Catalogue
from bot.automation.chains import Chains
from bot.automation.offers import Offers
from bot.automation.results import Results
from bot.automation.routines import Routines
from bot.automation.scheduler import Scheduler
from bot.runs.queue import RunQueue


@dataclass(frozen=True, slots=True)
class Automation:
    queue: RunQueue
    catalogue: Catalogue
    chains: Chains
    routines: Routines
    offers: Offers
    scheduler: Scheduler
    results: Results
