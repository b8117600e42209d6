package org.apache.spark.sql.execution.firesteel.exchange

import org.apache.spark.sql.execution.exchange.{BroadcastExchangeExec, Exchange, ShuffleExchangeExec}

import io.firesteel.plan.TypeObstacles

object Exchanges {

  /** Why an exchange cannot run natively. */
  def obstacle(exchange: Exchange): Option[String] =
    TypeObstacles
      .ofColumns(exchange)
      .orElse(exchange match {
        case shuffle: ShuffleExchangeExec => NativeShuffleExchangeExec.obstacle(shuffle)
        case _: BroadcastExchangeExec => None
        case _ => Some(s"${exchange.nodeName} has no native form")
      })
}
