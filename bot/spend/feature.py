from bot.core.calendar import Calendar
from bot.feature import Feature
from bot.outbox.outbox import Outbox
from bot.spend.caps import Caps
from bot.spend.commands import UsageCommands
from bot.spend.ledger import Ledger


class SpendFeature(Feature):
    def __init__(self, *, outbox: Outbox, ledger: Ledger, caps: Caps, calendar: Calendar) -> None:
        self.commands = [UsageCommands(outbox=outbox, ledger=ledger, caps=caps, calendar=calendar)]
        self.watchers, self.renaming = [caps], [ledger.rename_client]
        self.removing = [ledger.remove_client]
