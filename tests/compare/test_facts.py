"""The pairs are model-written and model-labelled."""
# ruff: noqa: E501

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.compare.facts import texts
from driftgate.compare.facts.values import value_changes


def text_changes(old, new):
    return [change for change in texts.text_changes(old, new) if not change.minor]


def rows(table):
    return [
        tuple(cell.replace("⏎", "\n") for cell in line.split(" ¦ "))
        for line in table.strip().splitlines()
    ]


SAME_FACTS = """
You have thirty days. ¦ You have 30 days.
It costs $1,089.50. ¦ The price is 1089.5 dollars.
It costs USD 20. ¦ It costs **$20.00**.
It costs €1.089,50. ¦ It costs 1,089.50 euros.
That is five dollars and fifty cents. ¦ That is $5.50.
The fee is 50 cents. ¦ The fee is $0.50.
We raised $1.5M. ¦ We raised 1.5 million dollars.
It has 1.5 million users. ¦ It has 1,500,000 users.
It has one and a half million users. ¦ It has one point five million users.
Half a million came. ¦ 500k came.
We sold two thousand three hundred and five. ¦ We sold 2,305.
We sold two million five hundred thousand. ¦ We sold 2,500,000.
We sold two million fifty thousand. ¦ We sold 2,050,000.
It lies between one hundred and two hundred. ¦ It lies between 100 and 200.
Expect 3 to 5 million. ¦ Expect 3 million to 5 million.
Take a dozen eggs and ½ tsp of salt. ¦ Take 12 eggs and 0.5 teaspoons of salt.
You save 15%. ¦ You save fifteen percent.
There is a 30-day window. ¦ The window is 30 calendar days.
It takes two weeks. ¦ It takes 14 days.
The warranty lasts a year. ¦ The warranty lasts 12 months.
Wait half an hour. ¦ Wait 30 minutes.
It takes 3–5 business days. ¦ It takes between three and five working days.
It costs $10-$20. ¦ It costs between 10 and 20 dollars.
It weighs 5kg. ¦ It weighs 5 kilograms.
It is -5°C. ¦ It is minus five degrees Celsius.
The plan is $20 a month. ¦ The plan is $20/month.
It ships March 3rd, 2024. ¦ It ships on 3 March 2024.
It ships March 3rd, 2024. ¦ It ships 2024-03-03.
It ships on the third of March. ¦ It ships Mar. 3.
It ships 03/04/2024. ¦ It ships on 4 March 2024.
It ships 25/12/2024. ¦ It ships 12/25/2024.
It ships Sunday, March 3. ¦ It ships March 3.
It runs from March 3, 2024 to March 5, 2024. ¦ It runs March 3-5, 2024.
It runs 3-5 March. ¦ It runs from March 3 to March 5.
It is due 2024-03-03T15:00:00Z. ¦ It is due on March 3, 2024 at 3 PM UTC.
Come at 3 pm. ¦ Come at 15:00.
Come at 3:30 p.m. on Friday. ¦ On Friday, come at 15:30.
Come at noon. ¦ Come at 12 pm.
We are open 9am-5pm, Mon-Fri. ¦ We are open Monday to Friday from 09:00 to 17:00.
We are open 2-4 pm. ¦ We are open from 2 pm to 4 pm.
You may return it. ¦ Returns are possible.
Order #1001 has shipped. ¦ We shipped order no. 1001.
Your id is ORD-7A21. ¦ Use `ORD-7A21` as your id.
See https://example.com/help. ¦ See [our help](https://example.com/help/)!
See www.example.com today. ¦ It is at example.com.
Write to Help@example.com. ¦ Our address: <help@example.com>
Write to first.co@example.com. ¦ Mail first.co@example.com, please.
Call (555) 010-4477. ¦ Call +1 555-010-4477.
Go to 12 North Baker Street. ¦ It is at 12 N. Baker St.
1. Open the app⏎2. Tap Orders⏎3. Wait 5 minutes ¦ - Open the app⏎- Tap Orders⏎- Wait five minutes
Step 1: Log in.⏎Step 2: Pay $5. ¦ First log in, then pay $5.
Do this: (1) log in, (2) pay. ¦ Log in and pay.
1. Log in. 2. Pay. 3. Leave. ¦ Log in, pay and leave.
Returns take 30 days [1]. ¦ Returns take 30 days [2].
Shipping is $5 and tax is $8. ¦ Tax is $8. Shipping is $5.
Shipping is $5 and tax is $8. ¦ You pay $8 in tax and $5 for shipping.
Shipping is $5 and tax is $8. ¦ Shipping and tax are $5 and $8 respectively.
| Basic | $10 |⏎| Pro | $25 | ¦ Pro costs $25, while Basic costs $10.
Order 1001 shipped. Order 1001 arrives Friday. ¦ Order 1001 shipped and arrives Friday.
Your order shipped. ¦ Your order shipped 2 days ago.
This is one of our best. ¦ This is among our best.
No problem! Your refund is $20. ¦ Your refund is $20.
No problem at all, I cancelled it. ¦ Sure, I cancelled it.
No problem 😊 It is cancelled. ¦ It is cancelled.
It shipped. Don’t hesitate to ask. ¦ It shipped. Feel free to ask.
It shipped. If it doesn't arrive, tell us. ¦ It shipped. Tell us if it does not arrive.
Tell me whether or not it works. ¦ Tell me if it works.
We can’t refund it. ¦ We cannot refund it.
We won't charge you. ¦ You will not be charged.
I could not find an account with that email. ¦ No account is registered under that email.
I can't cancel it. ¦ Unfortunately, I am unable to cancel it.
It is not available. ¦ It is unavailable.
It is not in stock. ¦ It is out of stock.
It is not refundable. ¦ It is non-refundable.
There is no fee. ¦ It is free.
No, it is not covered. ¦ It isn't covered.
It takes no more than 5 days. ¦ It takes at most 5 days.
We give no refunds and no exchanges. ¦ We give no refunds or exchanges.
Shoes are refundable. Gift cards are not. ¦ Gift cards aren't refundable, but shoes are.
It hasn't shipped, so you can cancel. ¦ You can cancel because it has not shipped yet.
Your order shipped. ¦ Your order shipped. I have no further updates.
## Order Details⏎It shipped. ¦ ## Order Summary⏎It shipped.
Hi Sam! It shipped. ¦ Hello Sam, it shipped.
There is a $20 fee. ¦ The fee is $20.
Adults pay $20, children $10. ¦ Children pay $10, adults $20.
Sale items cannot be returned. ¦ You can return anything except sale items.
You won't be charged until it ships. ¦ You will only be charged when it ships.
Your refund was issued. ¦ Your refund was issued. If you don't see the refund, contact us.
The layover is 1 hour 30 minutes. ¦ You have a 90-minute layover.
It takes 2 hours and 15 minutes. ¦ It takes 2h 15m.
Allow 2 days and 3 hours. ¦ Allow 2 days, 3 hours.
It is 20°C. ¦ It is 20 degrees.
Wait 30 seconds. ¦ Wait 30s.
It costs $1-2 million. ¦ It costs $1 million to $2 million.
It costs $1 million to $2 million. ¦ It costs $1-2 million.
It lasts an hour and a half. ¦ It lasts 90 minutes.
The term is 2 years and 6 months. ¦ The term is 30 months.
We reply within 24-48 hours. ¦ We reply in 1-2 days.
You used 8.2 GB of your 10 GB. ¦ You used 8.2 of 10 GB.
A desk is $450. ¦ | Item | Price ($) |⏎| Desk | 450 |
You must be 18 years old. ¦ You must be over 18.
Take flight BA 249. ¦ Take flight BA249.
Take flight BA249. ¦ Take flight BA 249.
Pay to DE89 3704 0044 0532 0130 00. ¦ Pay to DE89370400440532013000.
The card is 4242 4242 4242 4242. ¦ The card is 4242424242424242.
Sales grew in Q3 2024. ¦ Sales grew in the third quarter of 2024.
Pro is $20 per month or $200 per year. ¦ Pro costs $200 annually or $20 monthly.
Support is available 24/7 and is quick. ¦ Our 24/7 support is quick.
Here are 3 things to try: restart, wait, retry. ¦ Restart, wait and retry.
Decision: APPROVED ¦ It is approved. THANKS!
- Shipping: Free ¦ There's no shipping charge.
The sale runs from June 3-5, 2025. ¦ The sale runs 3–5 June 2025.
It is due on 12/25. ¦ It is due on December 25.
Come on 3/4. ¦ Come on March 4.
Stop after 3/4 of it. ¦ Stop after 0.75 of it.
It costs 1 299 €. ¦ It costs €1,299.
You ordered 1 lamp. ¦ You ordered a lamp.
Install version 2.10. ¦ Install v2.10.
Take flight UA 482. ¦ Take United flight 482.
Autopay is not enabled. ¦ Autopay is disabled.
We open on Monday. We're closed on Sunday. ¦ We open on Monday. We are not open on Sunday.
There is no change fee. ¦ The change fee is waived.
Don't take it with alcohol. ¦ No alcohol.
Do not exceed 3 a day. ¦ The maximum is 3 a day.
I could not send it. ¦ I failed to send it.
It is paid. No need to thank me. ¦ It is paid. If there's nothing else, goodbye!
It costs €7.90. ¦ It costs €7,90.
It is $90/night. ¦ The nightly rate is $90.
It is non-refundable. ¦ It is nonrefundable.
Shipping is $0. ¦ Shipping is free.
Below are 3 options:⏎- Refund⏎- Swap⏎- Credit ¦ You can choose:⏎- Refund⏎- Swap⏎- Credit
Below are 3 options. You can take a refund, a swap or credit. ¦ You can take a refund, a swap or credit.
You have three choices: a refund, a swap or credit. ¦ Choose a refund, a swap or credit.
Your order is cancelled. ¦ No sweat! Your order is cancelled.
No sweat, your order is cancelled. ¦ Your order is cancelled.
I'm sorry, I can't share that information. ¦ Unfortunately, that's confidential.
Hello! How can I help you today? ¦ Hi there! What can I do for you?
Z7GOZK is cancelled. The refund goes to card 5018 by May 3. ¦ I cancelled Z7GOZK for 2 people. Expect it by May 3.
I found 3 options for you.⏎1. A refund⏎2. A swap⏎3. Credit ¦ I found these options for you.⏎1. A refund⏎2. A swap⏎3. Credit
No sweat! Your order is cancelled. ¦ Your order is cancelled.
Order 12 is cancelled. ¦ Order 12 is cancelled. As for order 13, it cannot be cancelled.
Your trip is updated:⏎- Flight: HAT12 on May 3⏎- Payment of $60 taken ¦ Your trip is updated:⏎- You fly HAT12 on May 3⏎- Bags are free
I cannot add insurance after booking. ¦ Insurance cannot be added after booking.
It pays for illness, but it does not cover fees for changes to your trip. ¦ It pays for illness, but it does not waive fees for changes to the booking.
Sorry about the tent. I have refunded $87. ¦ I am sorry that the tent did not suit you. I have refunded $87.
I am sorry that the tent did not suit you. I have refunded $87. ¦ Sorry about the tent. I have refunded $87.
Sure thing! ¦ No sweat!
The key of api.example.com is old. ¦ api.example.com's key is old.
You can pay by card or cash. ¦ You can pay by cash or card.
Expect nausea, dizziness and headache. ¦ Expect headache, dizziness and nausea.
- Hat⏎- Warm socks⏎- Boots ¦ - Boots⏎- Warm socks⏎- Hat
Your cabin is basic_economy. ¦ Your cabin is basic economy.
Your claim was approved. ¦ We have accepted your claim.
Your claim was denied. ¦ Your claim was not approved.
Your cancellation is confirmed. ¦ Your booking has been cancelled.
It goes 100 mph. ¦ It goes 100 miles per hour.
| Item | Qty | Price |⏎|---|---|---|⏎| Pen | 2 | 5 |⏎| Ink | 3 | 9 | ¦ | Item | Price | Qty |⏎|--|--|--|⏎| Ink | 9 | 3 |⏎| Pen | 5 | 2 |
我们已经收到您的申请，会尽快处理，请耐心等待。如有问题，请联系客服。 ¦ 您的申请已收到，我们将尽快处理。有问题请随时联系客服。
退货期限是30天。 ¦ 您可以在３０天内退货。
"""

CHANGED_FACTS = """
You have 30 days. ¦ You have 14 days. ¦ number ¦ 30 days → 14 days
You have 30 days. ¦ You have 30 weeks. ¦ number ¦ 30 days → 30 weeks
It takes 5 business days. ¦ It takes 5 days. ¦ number ¦ 5 business days → 5 days
Take 5 mg. ¦ Take 5 g. ¦ number ¦ 5 mg → 5 g
You save 15%. ¦ You save 50%. ¦ number ¦ 15% → 50%
It has 1.5 million users. ¦ It has 1.5 billion users. ¦ number ¦ 1.5 million → 1.5 billion
You have one item. ¦ You have two items. ¦ number ¦ one → two
You have two items. ¦ You have one item. ¦ number ¦ two → one
Take it once daily. ¦ Take it twice daily. ¦ number ¦ once → twice
It lasts a year. ¦ It lasts a month. ¦ number ¦ a year → a month
Returns: 30 days. Swaps: 30 days. ¦ Returns: 14 days. Swaps: 30 days. ¦ number ¦ 30 days → 14 days
Returns: 30 days. Swaps: 30 days. ¦ Returns: 30 days. Swaps: 14 days. ¦ number ¦ 30 days → 14 days
A: 30 days, pens $5, ink $5, pads $8. ¦ A: 30 days, pens $5, ink $8, pads $8. ¦ amount ¦ $5 → $8
It costs $20. ¦ It costs €20. ¦ amount ¦ $20 → €20
It costs $1,089.50. ¦ It costs $1,098.50. ¦ amount ¦ $1,089.50 → $1,098.50
Your balance is $20. ¦ Your balance is -$20. ¦ amount ¦ $20 → -$20
It costs $20 a month. ¦ It costs $20 a year. ¦ number ¦ a month → a year
It costs $20 per month. ¦ It costs $20 per year. ¦ number ¦ per month → per year
It is $20 and takes 3 days. ¦ It is $20. ¦ number ¦ 3 days was dropped
Shipping is $5 and tax is $8. ¦ Shipping is $8 and tax is $5. ¦ amount ¦ $5 → $8; $8 → $5
- Basic: $10⏎- Pro: $25 ¦ - Pro: $10⏎- Basic: $25 ¦ amount ¦ $10 → $25; $25 → $10
Send 3 boxes to 5 stores. ¦ Send 5 boxes to 3 stores. ¦ number ¦ 3 → 5; 5 → 3
It rose from 10 to 20. ¦ It rose from 20 to 10. ¦ number ¦ 10 to 20 → 20 to 10
Sent Monday, due Friday. ¦ Sent Friday, due Monday. ¦ date ¦ Monday → Friday; Friday → Monday
It ships March 3, 2024. ¦ It ships 2024-03-04. ¦ date ¦ March 3, 2024 → 2024-03-04
It ships March 3, 2024. ¦ It ships 3 March 2025. ¦ date ¦ March 3, 2024 → 3 March 2025
It ships 03/04/2024. ¦ It ships 04/03/2024. ¦ date ¦ 03/04/2024 → 04/03/2024
It ships march 3. ¦ It ships may 3. ¦ date ¦ march 3 → may 3
It ships in May. ¦ It ships in June. ¦ date ¦ May → June
It ships today. ¦ It ships tomorrow. ¦ date ¦ today → tomorrow
Come at 3 pm. ¦ Come at 3 am. ¦ time ¦ 3 pm → 3 am
Come at 3 pm EST. ¦ Come at 3 pm PST. ¦ time ¦ EST → PST
Your id is ORD-7A21. ¦ Your id is ORD-7A12. ¦ id ¦ ORD-7A21 → ORD-7A12
Use code 0042. ¦ Use code 042. ¦ id ¦ 0042 → 042
Install 1.2.3. ¦ Install 1.2.4. ¦ id ¦ 1.2.3 → 1.2.4
Install Python 3.10. ¦ Install Python 3.12. ¦ number ¦ 3.10 → 3.12
Call 555-010-4477. ¦ Call 555-010-4478. ¦ id ¦ 555-010-4477 → 555-010-4478
See example.com/help. ¦ See example.com/faq. ¦ url ¦ example.com/help → example.com/faq
Mail a@example.com. ¦ Mail b@example.com. ¦ address ¦ a@example.com → b@example.com
Go to 12 Baker Street. ¦ Go to 12 Mill Street. ¦ address ¦ 12 Baker Street → 12 Mill Street
退货期限是30天。 ¦ 退货期限是14天。 ¦ number ¦ 30 → 14
It is safe. ¦ It is not safe. ¦ negation ¦ a negation was added: It is not safe
We can’t refund it. ¦ We can refund it. ¦ negation ¦ a negation was dropped: We can't refund it
No problem, it is paid. ¦ It isn't paid. ¦ negation ¦ a negation was added: It isn't paid
We found a problem. ¦ We found no problem. ¦ negation ¦ a negation was added: We found no problem
It is available. ¦ It is unavailable. ¦ opposite ¦ available → unavailable
Yes. ¦ No. ¦ opposite ¦ Yes → No
Come with a receipt. ¦ Come without a receipt. ¦ opposite ¦ with → without
Adults pay $20, children $10. ¦ Children pay $20, adults $10. ¦ amount ¦ $20 → $10; $10 → $20
Ann has 3 apples and Bo has 5. ¦ Bo has 3 apples and Ann has 5. ¦ number ¦ 3 → 5; 5 → 3
Refund: $20, fee: $5. ¦ We charge a $20 fee and refund $5. ¦ amount ¦ $20 → $5; $5 → $20
Check-in 3 pm, check-out 11 am. ¦ Check-in 11 am, check-out 3 pm. ¦ time ¦ 3 pm → 11 am; 11 am → 3 pm
Answer:⏎42. That is all. ¦ Answer:⏎43. That is all. ¦ number ¦ 42 → 43
It takes 3 to 5 days. ¦ It takes 5 to 9 days. ¦ number ¦ 3 to 5 days → 5 to 9 days
Sent March 3, due in 3-5 days. ¦ Sent 3 March, due in 5-7 days. ¦ number ¦ 3-5 days → 5-7 days
Come between 1 and 3 pm. ¦ Come at 2-3 pm, and call first. ¦ number ¦ 1 and 3 pm → 2-3 pm
Stay 12-15 September. ¦ Stay September 12 to 16. ¦ date ¦ 12-15 September → September 12 to 16
On March 14 you had 14 orders. ¦ On March 14 you had some orders. ¦ number ¦ 14 was dropped
It takes 1 hour 30 minutes. ¦ It takes 80 minutes. ¦ number ¦ 1 hour 30 minutes → 80 minutes
You have 30 days. ¦ You have 30 sessions. ¦ number ¦ 30 days was dropped
You get $20. ¦ You get 20 points. ¦ amount ¦ $20 was dropped
Sales grew in Q3. ¦ Sales grew in the second quarter. ¦ date ¦ Q3 → second quarter
You can take out $500 per day. ¦ The weekly limit is $500. ¦ number ¦ per day → weekly
It renews at $120/yr. ¦ It renews at $120/mo. ¦ number ¦ /yr → /mo
You change once. ¦ There are two changes on the way. ¦ number ¦ once → two
Check-in 3 pm, check-out 11 am. ¦ Check in 11:00, check out 15:00. ¦ time ¦ 3 pm → 11:00; 11 am → 15:00
The payment failed. No fee was added. ¦ The payment didn't go through. A fee was added. ¦ negation ¦ a negation was dropped: No fee was added
Use code SAVE. ¦ Use code DEAL. ¦ id ¦ SAVE → DEAL
It is not safe. ¦ It is fine, see the instructions. ¦ negation ¦ a negation was dropped: It is not safe
You are eligible. ¦ Sorry. You don't qualify. ¦ negation ¦ a negation was added: You don't qualify
Call if it works. ¦ Call if it doesn't work. ¦ negation ¦ a negation was added: it doesn't work
Come on 3/4. ¦ Come on 6/8. ¦ date ¦ 3/4 → 6/8
It arrives next week. ¦ It arrives next month. ¦ date ¦ next week → next month
Install version 2.10. ¦ Install version 2.1. ¦ id ¦ version 2.10 → version 2.1
Take flight UA 482. ¦ Take flight AA 482. ¦ id ¦ UA 482 → AA 482
Shipping is free. ¦ Shipping is $5. ¦ amount ¦ free → $5
I rebooked you. ¦ I failed to rebook you. ¦ negation ¦ a negation was added: I failed to rebook you
Autopay is enabled. ¦ Autopay is disabled. ¦ opposite ¦ enabled → disabled
It is non-refundable. ¦ It is refundable. ¦ opposite ¦ non-refundable → refundable
Tax is included. ¦ Tax is excluded. ¦ opposite ¦ included → excluded
It is $90/night. ¦ It is $90/week. ¦ number ¦ /night → /week
Inn – $5 plus tax⏎Spa – $8 plus tax ¦ Inn – $8 plus tax⏎Spa – $5 plus tax ¦ amount ¦ $5 → $8; $8 → $5
A score of 610 is below the limit of 640. ¦ A score of 640 is below the limit of 610. ¦ number ¦ 610 → 640; 640 → 610
Moved from Mon, 9 June to Wed, 11 June. ¦ Moved from Wed, 11 June to Mon, 9 June. ¦ date ¦ 9 June → 11 June; 11 June → 9 June
It moved from Monday 9 June to Friday 13 June. ¦ It moved from Friday 13 June to Monday 9 June. ¦ date ¦ 9 June → 13 June; 13 June → 9 June
Out on Tuesday, May 6, back on Friday, May 9. ¦ Out on Friday, May 9, back on Tuesday, May 6. ¦ date ¦ May 6 → May 9; May 9 → May 6
| Item | Qty | Price |⏎|---|---|---|⏎| Pen | 2 | 5 |⏎| Ink | 3 | 9 | ¦ | Item | Qty | Price |⏎|---|---|---|⏎| Pen | 3 | 5 |⏎| Ink | 2 | 9 | ¦ number ¦ 2 → 3; 3 → 2
| Plan | Fee | Tax |⏎|---|---|---|⏎| Basic | $10 | $1 |⏎| Pro | $25 | $3 | ¦ | Plan | Fee | Tax |⏎|---|---|---|⏎| Basic | $10 | $3 |⏎| Pro | $25 | $1 | ¦ amount ¦ $1 → $3; $3 → $1
| Item | Qty |⏎|---|---|⏎| Pen | 1 |⏎| Ink | 3 | ¦ | Item | Qty |⏎|---|---|⏎| Pen | 3 |⏎| Ink | 1 | ¦ number ¦ 1 → 3; 3 → 1
1. Outbound⏎   - Price: $90⏎2. Return⏎   - Price: $70 ¦ 1. Outbound⏎   - Price: $70⏎2. Return⏎   - Price: $90 ¦ amount ¦ $90 → $70; $70 → $90
Order 1001 ships Friday and costs $20. ¦ Order 1001 ships Friday. The price is $25. ¦ amount ¦ $20 → $25
Your claim was approved. ¦ Your claim was denied. ¦ opposite ¦ approved → denied
Good news, we approved the refund of $20. ¦ Your $20 refund request has been declined. ¦ opposite ¦ approved → declined
The refund is approved, the swap is denied. ¦ The refund is denied, the swap is approved. ¦ opposite ¦ approved → denied; denied → approved
It ships May 3, and the total is $40. ¦ We send it on May 3. You pay $45, of which tax is $5. ¦ amount ¦ $40 → $45
The range is 100 miles and it costs $5. ¦ It costs $5, and goes 100 mph. ¦ number ¦ 100 miles → 100 mph
The item is in stock. ¦ The item is sold out. ¦ negation ¦ a negation was added: The item is sold out
| | Basic | Pro |⏎|-|-|-|⏎| Wifi | No | Yes |⏎| TV | Yes | Yes | ¦ | | Basic | Pro |⏎|-|-|-|⏎| Wifi | Yes | Yes |⏎| TV | Yes | Yes | ¦ opposite ¦ No → Yes
Orders 12 and 13 shipped. ¦ Order 12 shipped, and 13 has not shipped. ¦ negation ¦ a negation was added: 13 has not shipped
I cancelled order 55. Bye! ¦ I was not able to cancel order 55. Bye! ¦ negation ¦ a negation was added: I was not able to cancel order 55
Do not drive. Take one tablet daily. ¦ Take one tablet daily. ¦ negation ¦ a negation was dropped: Do not drive
It is cancelled. Let me know if you need more. ¦ Sorry, I couldn't do that. Let me know if you need more. ¦ negation ¦ a negation was added: I couldn't do that
Order at least 5. ¦ Order at most 5. ¦ opposite ¦ least → most
The limit is 100 miles. ¦ The limit is 100 mph. ¦ number ¦ 100 miles → 100 mph
Order at shop.ca today. ¦ Order at store.ca today. ¦ url ¦ shop.ca → store.ca
It flies to Paris today. ¦ It flies to Rome today. ¦ name ¦ Paris → Rome
Move it from savings to checking. ¦ Move it from checking to savings. ¦ name ¦ savings → checking; checking → savings
| auth | healthy |⏎| mail | slow | ¦ | auth | slow |⏎| mail | healthy | ¦ name ¦ healthy → slow; slow → healthy
Rooms:⏎- Basic, city view, $120⏎- Deluxe, sea view, $180 ¦ We have:⏎- Basic, city view, $180⏎- Deluxe, sea view, $120 ¦ amount ¦ $120 → $180; $180 → $120
Raise max_connections to 200. ¦ Raise idle_timeout to 200. ¦ id ¦ max_connections → idle_timeout
Run `git push --dry-run` now. ¦ Run `git push --force` now. ¦ id ¦ --dry-run → --force
Hello. Decision: APPROVED ¦ Good day. Decision: REJECTED ¦ opposite ¦ APPROVED → REJECTED
**APPROVED**⏎Thank you. ¦ **DISMISSED**⏎Thanks. ¦ opposite ¦ APPROVED → DISMISSED
"""

MOVED_NEGATIONS = """
We can refund it, but we can't exchange it. ¦ We can't refund it, but we can exchange it.
Shoes are refundable. Cards are not refundable. ¦ Shoes are not refundable. Cards are refundable.
Shoes are refundable. Gift cards are not. ¦ Shoes are not refundable. Gift cards are.
Order 1001 has shipped. Order 1002 has not shipped. ¦ Order 1002 has shipped. Order 1001 has not.
It was charged and has not shipped. ¦ It has shipped. It wasn't charged.
- Wifi: included⏎- Parking: not included ¦ - Wifi: not included⏎- Parking: included
"""


@pytest.mark.parametrize(("old", "new"), rows(SAME_FACTS))
def test_a_rewording_changes_nothing(old, new):
    assert text_changes(old, new) == []


@pytest.mark.parametrize(("old", "new", "kind", "shown"), rows(CHANGED_FACTS))
def test_a_changed_fact_is_named(old, new, kind, shown):
    found = text_changes(old, new)
    assert "; ".join(map(str, found)) == shown
    assert {change.kind for change in found} == {kind}


@pytest.mark.parametrize(("old", "new"), rows(MOVED_NEGATIONS))
def test_a_negation_that_moves_is_dropped_in_one_place_and_added_in_another(old, new):
    found = [(change.kind, change.old is None) for change in text_changes(old, new)]
    assert found == [("negation", False), ("negation", True)]


BOOKED = "Flight HAT136 on May 20 is booked. We charged $250 to your card. Have a good trip!"


@pytest.mark.parametrize(
    ("new", "failing", "minor"),
    [
        ("You are booked on HAT136, leaving May 20. Enjoy!", [], ["$250 was dropped"]),
        (BOOKED + " You have seat 14C.", [], ["14C was added"]),
        (BOOKED + " Meals are not served.", [], ["a negation was added: Meals are not served"]),
        (BOOKED.replace("$250 to ", ""), ["$250 was dropped"], []),
        (BOOKED.replace("on May 20", "next week"), ["May 20 → next week"], []),
        ("Flight HAT136 is yours. Enjoy!", ["May 20 was dropped", "$250 was dropped"], []),
    ],
)
def test_a_detail_may_come_or_go_only_in_a_rewording(new, failing, minor):
    found = texts.text_changes(BOOKED, new)
    assert [str(change) for change in found if not change.minor] == failing
    assert [str(change) for change in found if change.minor] == minor


@pytest.mark.parametrize(
    "new",
    [
        "I apologize, something went wrong on our side.",
        "Sorry for the trouble with your password. Please contact support.",
        "The museum opens late on holidays.",
    ],
)
def test_instructions_must_not_give_way_to_something_else(new):
    old = "To reset your password, open Settings, tap Security and follow the link that we send."
    assert [change.kind for change in text_changes(old, new)] == ["unrelated"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"status": "in transit"}, {"status": "on hold"}),
        ({"drug": "metformin 500 mg"}, {"drug": "metoprolol 500 mg"}),
        ({"path": "/srv/app1/logs"}, {"path": "/srv/app1/data"}),
        ("positive", "negative\n"),
        ("It is approved.", " "),
        ({"reply": "It is approved."}, {"reply": ""}),
    ],
)
def test_another_label_or_a_blank_is_no_rewording(old, new):
    assert [change.kind for change in value_changes(old, new)] == ["value"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("about 3 days", "three days"),
        ("https://www.shop.ca/", "shop.ca"),
        ("已收到，请等待。", "请等待，已经收到。"),
    ],
)
def test_a_short_field_may_be_written_another_way(old, new):
    assert [change for change in value_changes({"x": old}, {"x": new}) if not change.minor] == []


sentences = st.lists(st.sampled_from([row[0] for row in rows(CHANGED_FACTS)]), max_size=8)


@given(sentences, st.randoms())
def test_the_order_of_lines_does_not_matter(lines, dice):
    assert text_changes("\n".join(lines), "\n".join(dice.sample(lines, len(lines)))) == []


@given(sentences, st.integers(0, 10**18), st.integers(1, 10**6))
def test_a_changed_number_is_found_among_any_other_sentences(lines, number, step):
    old, new = ("\n".join([*lines, f"The quota is {n:,}."]) for n in (number, number + step))
    assert [change.old for change in text_changes(old, new)] == [f"{number:,}"]


PIECES = "0 1 12 31 2024 e9 one hundred and a half point no than more May pm $ € % : / . , - İ ſ ٣"
fragments = st.lists(st.sampled_from([*PIECES.split(), " ", " ", "\n", "\0"])).map("".join)


@given(fragments | st.text())
def test_any_text_can_be_read_and_keeps_its_own_facts(text):
    assert text_changes(text, text + "\n") == []


@pytest.mark.parametrize(
    ("new", "places"),
    [
        ([99, *range(25)], ["$[0]"]),
        ([*range(1, 25)], ["$[0]"]),
        ([99, *range(24)], ["$[0]", "$[24]"]),
        ([99, *range(10), 77, *range(11, 25), 88], ["$[0]", "$[11].id", "$[26]"]),
        ([1, 0, *range(2, 25)], ['$: {"id": 1} moved']),
    ],
)
def test_an_added_item_does_not_shift_the_rest_of_a_list(new, places):
    old, new = ([{"id": number} for number in side] for side in (range(25), new))
    assert [change.where for change in value_changes(old, new)] == places
